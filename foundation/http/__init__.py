"""The API's plumbing: a thin ASGI handler, async DRF views, JSON in and out, and errors."""
