from django.apps import AppConfig
from django.db.backends.signals import connection_created


class OperationsConfig(AppConfig):
    name = "operations"

    def ready(self) -> None:
        from foundation.stores import pooling
        from operations import checks

        checks.register()
        connection_created.connect(pooling.set_up_unless_pooled)
