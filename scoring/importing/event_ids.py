"""Event IDs for rows that have none. A row gets the same one on every run, from any file."""

import hashlib

from boards.rules.rulebook import Rulebook
from scoring.accepting.submission import Submission, hash_event_id
from scoring.importing.row_counts import RowCounts

PREFIX = "import-"


def prefix_of(source: str | None) -> str:
    """Rows from different sources get different IDs, however alike they are."""
    if source is None:
        return PREFIX
    return f"{PREFIX}{hashlib.blake2b(ascii(source).encode(), digest_size=6).hexdigest()}-"


def assign_event_id(submission: Submission, book: Rulebook, prefix: str, counts: RowCounts) -> None:
    """An ID is a keyed hash of the row's meaning, then which copy of that meaning it is."""
    # Stored IDs depend on this text: a change would make a rerun count everything again.
    # The meaning's own hash has 64 bits, too few to tell a whole history's rows apart.
    meaning = f"{submission.meaning_hash} {submission.achieved_at} {submission.player_id}"
    digest = hashlib.blake2b(meaning.encode(), key=book.game_secret, digest_size=16).hexdigest()
    # Under the other policies a second copy changes nothing, so it passes as a duplicate.
    copy = counts.add(digest) if book.rules.policy in ("cumulative", "latest") else 1
    submission.event_id = f"{prefix}{digest}-{copy}"
    submission.id_hash = hash_event_id(book.game_secret, submission.event_id)
