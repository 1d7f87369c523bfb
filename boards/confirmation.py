"""Makes sure that an action does what its preview showed, or nothing.

An action states the facts on which its effect rests. Its preview gives a token for them, and the
caller sends the token back. The action then reads the facts again, under its own locks and in its
own transaction, and goes on only if they give the same token.
"""

import hashlib
from collections.abc import Collection, Mapping
from typing import Annotated

import msgspec

from foundation.http.problems import Problem
from foundation.http.shapes import Query

# Each key names its fact for a person, as in "the reward tiers". Values are anything that msgspec
# encodes. The order of a list counts, and that of a set or a dict does not.
Facts = Mapping[str, object]

MAX_TOKEN_LENGTH = 400
Token = Annotated[
    str,
    msgspec.Meta(
        max_length=MAX_TOKEN_LENGTH,
        description="A dry run answers with this. Send it back, and the call does what the dry "
        "run showed, or does nothing and answers 409 `confirmation_outdated`.",
    ),
]


class DryRunQuery(Query):
    dry_run: Annotated[bool, msgspec.Meta(description="Only say what it would do.")] = False


class Outdated(Problem):
    def __init__(self, changed: list[str]) -> None:
        what = f": {', '.join(changed)}" if changed else ""
        detail = f"Nothing was done, because something changed after it was shown{what}."
        super().__init__("confirmation_outdated", f"{detail} Look again, then confirm.")


def token(facts: Facts) -> str:
    """The token has a digest for each fact, so that a refusal can name the facts that changed."""
    return ".".join(_digest(name, value) for name, value in facts.items())


def check(confirmed: str | None, facts: Facts, ignoring: Collection[str] = ()) -> None:
    """Raises `Outdated` unless `confirmed` is the token of these facts. None confirms anything.

    `ignoring` names facts that were shown, but have no bearing on what was then chosen.
    """
    if confirmed is None or confirmed == token(facts):
        return
    digests = confirmed.split(".")
    if not confirmed or len(digests) != len(facts):
        raise Outdated([])
    changed = [name for name, value in facts.items() if _digest(name, value) not in digests]
    if bearing := [name for name in changed if name not in ignoring]:
        raise Outdated(bearing)
    if not changed:  # The same digests, in another order.
        raise Outdated([])


def _digest(name: str, value: object) -> str:
    encoded = msgspec.json.encode([name, value], order="deterministic")
    return hashlib.sha256(encoded).hexdigest()[:20]
