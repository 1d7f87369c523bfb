"""A season's webhook messages. Those about rewards are stored as ranges, and filled when sent."""

from datetime import datetime
from itertools import islice
from typing import Any

import msgspec
from django.db.models import F, QuerySet

from boards import names
from boards.models import Cause, Interruption, Revision, RevisionChange, Season, WithheldState
from boards.results import revisions, rewards
from boards.results.rewards import Payout
from boards.rules.rulebook import OPEN, Rulebook, SeasonInfo
from scoring.webhooks import messages

# A page is stored as one message, and is split when sent if its body is too large.
GRANTS_PER_PAGE = 500


def state_changed(season: Season, now: datetime) -> None:
    kind = "season.opened" if season.state == OPEN else f"season.{season.state}"
    _announce(season, kind, [_about(season)], now)


def rewards_granted(season: Season, revision: Revision, now: datetime) -> None:
    offsets = range(0, Payout(revision).grant_count, GRANTS_PER_PAGE)
    pages = [{"revision": revision.id, "offset": offset} for offset in offsets]
    _announce(season, "rewards.granted", pages, now)


def rewards_released(revision: Revision, withheld_ids: list[int], now: datetime) -> None:
    firsts = range(0, len(withheld_ids), GRANTS_PER_PAGE)
    pages = [
        {"revision": revision.id, "released": withheld_ids[first : first + GRANTS_PER_PAGE]}
        for first in firsts
    ]
    messages.announce(revision.season.mode.game_id, "rewards.granted", pages, now)


def follows_restore(season: Season, revision: Revision) -> bool:
    """Whether a database that has since been replaced may have announced other results."""
    before = Revision.objects.filter(season=season, number=revision.number - 1).first()
    since = before.created_at if before else season.starts_at or names.EPOCH
    return Interruption.objects.filter(cause=Cause.RESTORE, ends_at__gt=since).exists()


def rewards_restated(season: Season, revision: Revision, now: datetime) -> None:
    """Sends every payable grant, and says that they replace all that was sent of the season."""
    payout = Payout(revision)
    whole = {"revision": revision.number, "grantCount": payout.grant_count - payout.withheld_count}
    _announce(season, "rewards.restated", [_names(season) | whole], now)
    rewards_granted(season, revision, now)
    released = season.withheld_grants.filter(revision=revision, state=WithheldState.RELEASED)
    rewards_released(revision, list(released.order_by("id").values_list("id", flat=True)), now)


def revised(season: Season, revision: Revision, now: datetime) -> None:
    summary = revisions.describe(revision)
    about = _about(season) | {"reason": summary.reason, "changeCount": summary.change_count}
    _announce(season, "season.revised", [about], now)
    change_ids = _reward_changes(revision).values_list("id", flat=True).iterator()
    firsts = islice(change_ids, 0, None, GRANTS_PER_PAGE)
    pages = [{"revision": revision.id, "firstChange": first} for first in firsts]
    _announce(season, "rewards.revised", pages, now)


def _announce(season: Season, kind: str, data: list[dict[str, Any]], now: datetime) -> None:
    if data and not season.backfilled:
        messages.announce(season.mode.game_id, kind, data, now)


def _about(season: Season) -> dict[str, Any]:
    about = _names(season) | {
        "state": season.state,
        "startsAt": msgspec.to_builtins(season.starts_at),
        "endsAt": msgspec.to_builtins(season.ends_at),
    }
    if season.revision:
        rulebook = Rulebook(season.mode, [])
        final = revisions.overall_results(rulebook, SeasonInfo.of(season), season.revision)
        about |= {
            "revision": season.revision,
            "playerCount": final.player_count,
            "checksum": final.checksum,
        }
    return about


def _names(season: Season) -> dict[str, Any]:
    return {"gameId": season.mode.game.slug, "modeId": season.mode.slug, "seasonId": season.slug}


def _reward_changes(revision: Revision) -> QuerySet[RevisionChange]:
    changes = RevisionChange.objects.filter(revision=revision).order_by("id")
    return changes.exclude(tier=F("previous_tier")).exclude(tier=None, previous_tier=None)


def expand_rewards(stored: dict[str, Any]) -> dict[str, Any] | None:
    """Fills in a message about rewards. Returns None if its mode is gone or no grant is payable."""
    found = Revision.objects.select_related("season__mode__game").filter(id=stored["revision"])
    if (revision := found.first()) is None:
        return None
    lists: dict[str, Any]
    if "firstChange" in stored:
        page = _reward_changes(revision).filter(id__gte=stored["firstChange"])
        changes = list(page.select_related("board", "player")[:GRANTS_PER_PAGE])
        granted, revoked = rewards.granted_and_revoked(revision, changes)
        lists = {"granted": granted, "revoked": revoked}
    elif "released" in stored:
        lists = {"grants": Payout(revision).released(stored["released"])}
    else:
        listed = Payout(revision).listed(stored["offset"], GRANTS_PER_PAGE)
        lists = {"grants": [each.grant for each in listed if each.withheld_state is None]}
    if not any(lists.values()):
        return None
    return _names(revision.season) | {"revision": revision.number} | lists
