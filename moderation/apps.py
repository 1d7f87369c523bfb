from importlib import import_module

from django.apps import AppConfig

from scoring import signals


class ModerationConfig(AppConfig):
    name = "moderation"

    def ready(self) -> None:
        from moderation.cases import keeping, opening, top_review, withholding
        from moderation.decisions import revising, skipped

        import_module("moderation.tasks")  # Declares them to Celery.
        signals.held.connect(opening.on_held)
        signals.pruning.connect(keeping.on_pruning)
        signals.reviewing.connect(top_review.on_reviewing)
        signals.finalizing.connect(top_review.on_finalizing)
        signals.sealed.connect(skipped.on_sealed)
        signals.listing_uncorrected.connect(skipped.on_listing_uncorrected)
        signals.revising.connect(revising.on_revising)
        signals.granting.connect(withholding.on_granting)
        signals.releasing.connect(withholding.on_releasing)
        signals.showing_winners.connect(withholding.on_showing_winners)
