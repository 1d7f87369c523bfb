from django.apps import AppConfig


class ScoringConfig(AppConfig):
    name = "scoring"
    verbose_name = "Scores"

    def ready(self) -> None:
        from scoring.webhooks import addresses

        addresses.allowed_networks()  # A mistake in the setting stops the start, not a delivery.
