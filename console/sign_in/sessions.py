"""Sessions that are rows in PostgreSQL, with the newest version of each noted in Redis.

A session counts only if both stores allow it, so one of them going back in time revives nothing.
Django's `cached_db` engine would trust Redis alone, and so miss a sign-out made while it was away.
"""

import hashlib
from typing import Any

from django.conf import settings
from django.contrib.sessions.backends import db

from foundation.stores import shared

# A session's version is the time at which it expires, which every save moves forward.
_ENDED = 2**53


def _key_in_redis(session_key: str) -> str:
    """The session key is hashed, so that someone who can read Redis cannot sign in with it."""
    return f"session:{hashlib.sha256(ascii(session_key).encode()).hexdigest()}"


class SessionStore(db.SessionStore):
    _saved_version = 0.0

    def load(self) -> dict[str, Any]:
        # Redis is written last and read first, so it is only ever ahead if PostgreSQL went back.
        newest = shared.recall(_key_in_redis(self.session_key or "")) or 0
        row = self._get_session_from_db()  # type: ignore[attr-defined]
        if row and row.expire_date.timestamp() < newest:
            self.flush()
            return {}
        return self.decode(row.session_data) if row else {}

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        self._saved_version = row.expire_date.timestamp()
        return row

    def save(self, must_create: bool = False) -> None:
        super().save(must_create)
        self._note(self.session_key, self._saved_version)

    def delete(self, session_key: str | None = None) -> None:
        super().delete(session_key)
        self._note(session_key or self.session_key, _ENDED)

    def _note(self, session_key: str | None, version: float) -> None:
        if session_key:
            shared.remember(_key_in_redis(session_key), version, settings.SESSION_COOKIE_AGE)
