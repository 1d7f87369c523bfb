from django.apps import AppConfig

from boards import signals


class ScoringConfig(AppConfig):
    name = "scoring"
    verbose_name = "Scores"

    def ready(self) -> None:
        from scoring import tasks
        from scoring.webhooks import addresses

        addresses.allowed_networks()  # A mistake in the setting stops the start, not a delivery.

        signals.players_changed.connect(tasks.on_players_changed)
        signals.index_doubted.connect(tasks.on_index_doubted)
