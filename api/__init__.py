"""Every endpoint. A view turns a request into a call to `boards`, `scoring` or `moderation`."""
