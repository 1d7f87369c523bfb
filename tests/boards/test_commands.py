"""`flowrank games` and `flowrank keys`."""

import pytest
from django.core.management import CommandError

from boards.models import ApiKey, AuditEntry
from tests.support.client import body_of, problem_of
from tests.support.commands import new_key, printed_by
from tests.support.waiting import eventually


def test_new_game_is_listed_and_usable_at_once(game):
    name = f"{game.id}-sequel"
    printed_by("games", "create", name)
    key = new_key(name, "--role", "manager")
    assert "exists" in printed_by("games", "create", name)
    assert printed_by("games", "list").splitlines().count(name) == 1
    assert game.get(f"/v1/games/{name}/modes", by=key) == {"modes": []}


def test_key_is_printed_alone_and_has_its_role(game):
    game.mode()
    output = printed_by("keys", "create", game.id, "--role", "moderator")
    (key,) = output.split()
    assert output == f"{key}\n"
    game.top(by=key)
    assert problem_of(game.post(game.event("ava", 1), by=key)) == (403, "forbidden")


def test_key_can_be_limited_to_modes_and_scopes(game):
    game.mode(scopes=["eu", "na"])
    key = new_key(game.id, "--role", "server", "--mode", "solo", "--mode", "duo", "--scope", "eu")
    body_of(game.post(game.event("ava", 1, scopeId="eu"), by=key), 202)
    for outside in ({"scopeId": "na"}, {"scopeId": "eu", "modeId": "trio"}):
        assert game.post(game.event("ava", 1, **outside), by=key).status_code == 403


def test_key_is_neither_listed_nor_stored(game):
    key = new_key(game.id, "--role", "server", "--name", "[bold]eu servers")
    listing = printed_by("keys", "list", game.id)
    assert "[bold]eu servers" in listing
    rows = [
        list(model.objects.filter(game__slug=game.id).values()) for model in (ApiKey, AuditEntry)
    ]
    assert key[-24:] not in listing + repr(rows)


@pytest.mark.parametrize("named_by", ["key", "listed ID"])
def test_revoked_key_stops_working_and_is_audited_once(game, named_by):
    key = new_key(game.id, "--role", "server", "--name", "leaked")
    game.get("modes", by=key)
    (line,) = [
        each for each in printed_by("keys", "list", game.id).splitlines() if "leaked" in each
    ]
    for _ in range(2):
        printed_by("keys", "revoke", game.id, key if named_by == "key" else line.split()[0])
    eventually(lambda: game.call("GET", "modes", by=key).status_code == 401, seconds=3)
    game.get("modes", by=game.keys["server"])
    assert AuditEntry.objects.filter(game__slug=game.id, action="key.revoke").count() == 1


def test_key_of_another_game_is_not_revoked(game, new_game):
    with pytest.raises(CommandError, match="has no key"):
        printed_by("keys", "revoke", new_game().id, game.keys["manager"])
    game.get("modes")


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("games create a:b", "letters, digits"),
        ("keys create missing --role server", "flowrank games create missing"),
        ("keys create {game}", "--role"),
        ("keys create {game} --role owner", "manager"),
        ("keys create {game} --role manager --mode solo", "must be server"),
        ("keys create {game} --role server --scope a:b", "letters, digits"),
        ("keys revoke {game} nonsense", "flowrank keys list"),
    ],
)
def test_refusal_says_what_to_do(game, command, advice):
    with pytest.raises(CommandError, match=advice):
        printed_by(*command.format(game=game.id).split())
    assert ApiKey.objects.filter(game__slug=game.id).count() == len(game.keys)
