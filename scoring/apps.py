from importlib import import_module

from django.apps import AppConfig

from boards import signals


class ScoringConfig(AppConfig):
    name = "scoring"
    verbose_name = "Scores"

    def ready(self) -> None:
        from scoring import tasks
        from scoring.webhooks import addresses

        for package in ("seasons", "webhooks"):
            import_module(f"scoring.{package}.tasks")  # Declares them to Celery.
        addresses.allowed_networks()  # A mistake in the setting stops the start, not a delivery.

        signals.players_changed.connect(tasks.on_players_changed)
        signals.index_doubted.connect(tasks.on_index_doubted)
