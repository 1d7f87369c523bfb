"""Ranks for statements that sort a board's standings whole."""

from typing import get_args

from boards.ranking.ordering import Ranking
from foundation.stores.postgres import Statements

_shared_rank = Statements(__file__)


def by_ranking(module_file: str) -> dict[Ranking, Statements]:
    """A module's statements, with `{{shared_rank}}` filled in for each ranking."""
    return {
        ranking: Statements(module_file, shared_rank=_shared_rank.text(ranking).decode())
        for ranking in get_args(Ranking)
    }
