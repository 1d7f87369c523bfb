"""Our Celery app, and our replacements for Celery's scheduler and consumer."""
