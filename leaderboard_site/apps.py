from django.apps import AppConfig
from django.db.backends.signals import connection_created


class SiteConfig(AppConfig):
    name = "leaderboard_site"

    def ready(self) -> None:
        from leaderboard_site.production import checks
        from leaderboard_site.stores import pooling

        checks.register()
        connection_created.connect(pooling.set_up_unless_pooled)
