"""Notes that a player's result changed after their season closed, so their group is rerun."""

from collections.abc import Collection

from boards.rules.rulebook import Rulebook
from foundation.stores.postgres import Statements, as_json

sql = Statements(__file__)


def owe_reruns(rulebook: Rulebook, players: Collection[int], sealed: Collection[str] = ()) -> None:
    """For the mode's writer, after saving. Sealed seasons are left alone, but for those named.

    A season is closed under the writer's lock before its rollover reads any standing. So the
    rollover either sees the change, or the change finds the season closed and leaves a row.
    """
    if rulebook.league and players:
        sql("owe", mode=rulebook.mode_id, players=as_json(list(players)), sealed=list(sealed))
