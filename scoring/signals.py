"""All that this package tells the one above it. Receivers run in the sender's transaction."""

from typing import NamedTuple

from django.dispatch import Signal


class Hold(NamedTuple):
    event: int
    player: int
    reason: str
    value: str | None = None  # What was seen, beside the limit that it broke; or the kind of error.
    limit: str | None = None


# Events of the mode with `rulebook` failed a check or could not be applied, and were
# put under review: `holds`.
held = Signal()

# The standings of `season`, which is in review, are as a moderator should now see them.
reviewing = Signal()

# `season` is about to be finalized. A receiver returns what must be done first, if anything.
finalizing = Signal()

# Old events of `players` are about to be dropped. A receiver returns the row IDs of any to keep.
pruning = Signal()

# `season` has been sealed, so decisions leave it alone from now on.
sealed = Signal()

# A manager has asked for a revision of `season`. The receiver carries into its standings the
# decisions that left it alone, for at most `limit` players, and returns how many players remain.
revising = Signal()

# `revision` has been written at `now`, and its grants may still be withheld.
granting = Signal()

# It is `now`, and time to release the withheld grants that have nothing left to wait for.
releasing = Signal()

# A page will show the winners of `season`. The receiver returns the row IDs of the players and
# teams whose new grants it would withhold.
showing_winners = Signal()

# A page will list the final seasons that need a revision. The receiver returns a subquery for the
# row IDs of those with decisions that their results do not reflect.
listing_uncorrected = Signal()
