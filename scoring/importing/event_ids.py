"""Event IDs for rows that have none. A row gets the same one on every run, from any file."""

import hashlib
import sqlite3

from boards.rules.rulebook import Rulebook
from scoring.accepting.submission import Submission, hash_event_id

_COUNT = (
    "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times"
)


class EventIds:
    """An ID is a keyed hash of the row's meaning, then which copy of that meaning it is."""

    def __init__(self, book: Rulebook) -> None:
        self._secret = book.game_secret
        # Under the other policies a second copy changes nothing, so it passes as a duplicate.
        self._copies_count = book.rules.policy == "cumulative"
        # A database with no name spills into a temporary file, which keeps memory flat.
        self._seen = sqlite3.connect("")
        self._seen.execute("PRAGMA cache_size = -32000")
        self._seen.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, times INT) WITHOUT ROWID")

    def assign(self, submission: Submission) -> None:
        # Stored IDs depend on this text: a change would make a rerun count everything again.
        # The meaning's own hash has 64 bits, too few to tell a whole history's rows apart.
        meaning = f"{submission.meaning_hash} {submission.achieved_at} {submission.player_id}"
        digest = hashlib.blake2b(meaning.encode(), key=self._secret, digest_size=16).digest()
        copy = self._seen.execute(_COUNT, [digest]).fetchone()[0] if self._copies_count else 1
        submission.event_id = f"import-{digest.hex()}-{copy}"
        submission.id_hash = hash_event_id(self._secret, submission.event_id)

    def close(self) -> None:
        self._seen.close()
