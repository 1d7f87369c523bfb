"""An imported row counts in all of its seasons, or it is not stored at all.

An event's seasons are fixed when it is stored. Had a row got into all-time alone, a later run with
--backfill would find it a duplicate, and its month would never have it.
"""

from datetime import datetime

import msgspec

from boards.rules.rulebook import Rulebook
from foundation.http.problems import Problem
from scoring.accepting.admission import Admitted, admit
from scoring.accepting.submission import Submission
from scoring.importing.options import Fixable, Options


def admit_row(
    options: Options, submission: Submission, rulebook: Rulebook | None, now: datetime
) -> Admitted:
    try:
        admitted = admit(submission, rulebook, now, options.backfill)
    except Problem as problem:
        if problem.code == "season_closed":
            detail = f"{problem.detail} {_advice(options)}"
            raise Fixable(detail, "season_closed", backfill=True) from None
        raise
    if options.skip_closed_seasons:
        return admitted
    if admitted.missed:
        closed = " and ".join(season.slug for season in admitted.missed)
        taking = " and ".join(season.slug for season in admitted.seasons)
        detail = (
            f"It is too late for scores in {closed} of {rulebook}. {_advice(options)} With "
            f"--skip-closed-seasons the row counts in {taking} alone, for good."
        )
        raise Fixable(detail, "season_closed", backfill=True)
    if admitted.rulebook.has_tournaments:
        return msgspec.structs.replace(admitted, needs_every_season=True)
    return admitted


def _advice(options: Options) -> str:
    if options.backfill:
        return "A season that has ended with scores is never reopened."
    return "Pass --backfill to fill past seasons."
