"""A tournament beside one mode's all-time board, in a history with no moderators.

Its terms change between rounds. Which of a round's events get a player's last attempts depends on
the order of arrival, so the service says which; the reference says how many.
"""

from collections import Counter

from tests.model import reference
from tests.model.histories import PLAYERS
from tests.support.client import body_of, in_path
from tests.support.seasons import every_page


class Tournament:
    def __init__(self, game, model, chance):
        self._game, self._model, self._chance = game, model, chance
        self._mode = chance.choice(list(model.modes))
        self._season = f"modes/{self._mode}/seasons/cup"
        self._entered = {}  # In order of first entry.
        self._rounds = []  # Each one's first event, cap and entered players.
        game.put(f"modes/{self._mode}", {"schedules": [{"every": "all-time"}, {"every": "manual"}]})

    def begin_round(self):
        cap = self._chance.randint(1, 2) + len(self._rounds)
        terms = {"startsAt": "2020-01-01T00:00:00Z", "requiresEntry": True, "maxAttempts": cap}
        self._game.put(self._season, terms)
        switching = self._chance.sample(list(self._entered), 2) if self._entered else []
        for player_id in [*switching, *self._chance.sample(PLAYERS, 2 if switching else 10)]:
            enters = self._entered[player_id] = not self._entered.get(player_id)
            path = f"{self._season}/entrants/{in_path(player_id)}"
            body_of(self._game.call("PUT" if enters else "DELETE", path))
        entered = {each for each in self._entered if self._entered[each]}
        self._rounds.append((len(self._model.events), cap, entered))

    def check(self):
        listed = every_page(self._game, "events", "events", modeId=self._mode, limit=1000)
        taken = {each["eventId"] for each in listed if "cup" in each["seasonIds"]}
        used = self._attempts_used(taken)
        entrants = every_page(self._game, f"{self._season}/entrants", "entrants", limit=10)
        assert [(each["playerId"], each["entered"], each["attemptsUsed"]) for each in entrants] == [
            (player_id, is_entered, used[player_id])
            for player_id, is_entered in self._entered.items()
        ]
        alone = reference.Game(self._model.modes)
        alone.events = [each for each in self._model.events if each.id in taken]
        shown = self._game.top(f"{self._mode}:cup", limit=1000)["entries"]
        assert _results(shown) == _results(alone.board(self._mode).entries)

    def _attempts_used(self, taken):
        used = Counter()
        ends = [first for first, _, _ in self._rounds[1:]] + [None]
        for (first, cap, entered), end in zip(self._rounds, ends, strict=True):
            events = [each for each in self._model.events[first:end] if each.mode == self._mode]
            sent = Counter(each.player for each in events)
            due = +Counter({each: min(sent[each], cap - used[each]) for each in entered})
            assert Counter(each.player for each in events if each.id in taken) == due
            used += due
        return used


def _results(entries):
    return [(entry["rank"], entry["playerId"], entry["score"]) for entry in entries]
