import io
import json
import logging
import re
from unittest import mock
from urllib.parse import urlsplit

import pytest
from django.conf import settings

from boards.reads import answers
from foundation.monitoring import logs
from foundation.monitoring.redaction import redact
from operations.local.logs import tail
from scoring.webhooks.payloads import new_secret


@pytest.fixture
def written(request):
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(getattr(request, "param", logs.Json)())
    logging.root.addHandler(handler)
    yield handler.stream.getvalue
    logging.root.removeHandler(handler)


@pytest.mark.parametrize("path", ["/v1/nowhere", "/admin/login/", "/healthz"])
def test_sane_request_id_is_kept_and_any_other_replaced(game, path):
    def answered(offered):
        return game.call("GET", path, headers={"X-Request-ID": offered}).headers["x-request-id"]

    assert answered("Root=1-67891233:a.b_c") == "Root=1-67891233:a.b_c"
    made = [answered(offered) for offered in ("", "a b", '"', "x" * 129, "é".encode())]
    assert all(re.fullmatch("[0-9a-f]{16}", each) for each in made)
    assert len(set(made)) == len(made)


def test_records_of_a_request_carry_its_id(game, written):
    game.mode()
    with mock.patch.object(answers, "rank", side_effect=ValueError("broken")):
        failed = game.read("solo", "players/ava/rank")
    missing = game.call("GET", "/nowhere/")
    by_id = {each.get("request_id"): each for each in map(json.loads, written().splitlines())}
    record = by_id[failed.headers["x-request-id"]]
    assert (record["level"], record["message"]) == ("ERROR", "A request failed")
    assert record["exception"].endswith("ValueError: broken")
    assert by_id[missing.headers["x-request-id"]]["message"] == "Not Found: /nowhere/"


@pytest.mark.parametrize("written", [logs.Json, logs.Text], indirect=True)
def test_no_secret_is_logged_in_a_message_a_field_or_a_traceback(game, written):
    log = logging.getLogger(__name__)
    passwords = [urlsplit(url).password for url in (settings.DATABASE_URL, settings.REDIS_URL)]
    secrets = [
        game.keys["server"],
        game.token("ava"),
        new_secret(),
        settings.SECRET_KEY,
        *passwords,
    ]
    for secret in secrets:
        try:
            try:
                raise KeyError({"sent": secret.encode()})
            except KeyError as cause:
                raise ValueError(f"with\n{secret}") from cause
        except ValueError:
            log.exception("saw %s", secret, extra={"detail": {"nested": [secret]}})
    assert written().count("ValueError: with") == len(secrets)
    assert [secret for secret in secrets if secret[-16:] in written()] == []


@pytest.mark.parametrize(
    ("text", "logged"),
    [
        ("/live?top=3&token=junk&since=4", "/live?top=3&token=[hidden]&since=4"),
        ("redis://:pw@cache:6379/0 refused", "redis://:[hidden]@cache:6379/0 refused"),
        ("postgresql://me:p@ss/w@db/x", "postgresql://me:[hidden]@db/x"),
        ("host=db password='a b' port=1", "host=db password=[hidden] port=1"),
        ("{'password': 'pw', 'user': 'me'}", "{'password': '[hidden]', 'user': 'me'}"),
        ("Bearer 0123456789abcdef0123", "Bearer [hidden]"),
        ("http://host:8000/v1/scores failed", "http://host:8000/v1/scores failed"),
    ],
)
def test_secret_is_hidden_by_its_place_and_the_rest_is_kept(text, logged):
    assert redact(text) == logged


def test_tail_of_a_log_shows_json_records_as_text(written, tmp_path):
    logging.getLogger("web").error("It {broke}", exc_info=ValueError("why"))
    path = tmp_path / "web.log"
    path.write_text(f'[INFO] plain\n7\n{{"other": 1}}\n{written()}')
    *others, message, cause = (line.strip() for line in tail(path).splitlines()[1:])
    assert others == ["[INFO] plain", "7", '{"other": 1}']
    assert message.endswith(" ERROR web: It {broke}")
    assert cause == "ValueError: why"


def test_outage_is_reported_once_a_second_however_many_requests_meet_it(written):
    log = logging.getLogger("outage")
    log.addFilter(logs.OnceASecond())
    with mock.patch.object(logs, "time") as clock:
        for elapsed in (0, 0.3, 0.9, 1.1):
            clock.monotonic.return_value = 100 + elapsed
            log.warning("down")
    assert [json.loads(line)["left_out"] for line in written().splitlines()] == [0, 2]
