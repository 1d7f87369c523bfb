"""What can be known of deploy/ without a container engine, and the table of settings."""

import os
import re
import shutil
import stat
import subprocess
import time
import tomllib
from contextlib import contextmanager, suppress

import pytest
import redis
import yaml
from redis.backoff import NoBackoff
from redis.retry import Retry

from operations.local import ports, postgres, redis_server
from tests.operations.production.deployment import DEPLOY, SERVICES, make_env, read_env
from tests.support.waiting import eventually

ROOT = DEPLOY.parent
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())


def test_every_setting_is_in_the_table_with_its_default():
    source = (ROOT / "leaderboard_site" / "settings.py").read_text()
    read = set(re.findall(r'\benv(?:\.\w+)?\(\s*"(\w+)"', source)) | {"FLOWRANK_DATA"}
    page = (ROOT / "docs" / "operations.md").read_text()
    section = page.partition("\n## Settings\n")[2].partition("\n## ")[0]
    table = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", section, re.MULTILINE))
    assert table.keys() == read
    plain = re.findall(r'\benv\.\w+\(\s*"(\w+)", default=(?:"(\w+)"|([\d_.]+))\s*\)', source)
    defaults = {name: f"`{text or number.replace('_', '')}`" for name, text, number in plain}
    assert defaults
    assert {name: table[name] for name in defaults} == defaults


def test_image_is_given_all_that_the_wheel_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    packages = [project["package-dir"].get(name, name) for name in project["packages"]]
    links = [
        str(path.resolve().parent.relative_to(ROOT.resolve()))
        for package in packages
        for path in (ROOT / package).rglob("*")
        if path.is_symlink()
    ]
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    lines = re.findall(r"^COPY (?!--from)(.*) \S+$", dockerfile, re.MULTILINE)
    copied = {source for line in lines for source in line.split()}
    assert {*packages, *links} <= copied
    allowed = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert {str(path.relative_to(ROOT)) for each in allowed for path in ROOT.glob(each)} == copied


def test_compose_tunes_postgres_as_up_does():
    options = dict(word[2:].split("=", 1) for word in SERVICES["postgres"]["command"][1:])
    del options["shared_buffers"], options["max_wal_size"]
    assert (
        f"--shared_preload_libraries={options.pop('shared_preload_libraries')}" == postgres.PREWARM
    )
    assert options.items() <= postgres.SETTINGS.items()


@pytest.mark.skipif(not shutil.which("redis-cli"), reason="The script calls Redis's own programs.")
def test_compose_keeps_a_sound_snapshot_as_up_does(tmp_path):
    port, dump = ports.any_free(), tmp_path / "dump.rdb"
    client = redis.Redis(ports.HOST, port, password="secret", retry=Retry(NoBackoff(), 0))

    @contextmanager
    def running():
        command = ["sh", DEPLOY / SERVICES["redis"]["command"][1].lstrip("/"), str(port)]
        environment = os.environ | {"REDISCLI_AUTH": "secret"}
        with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
            try:
                yield server
            finally:
                server.terminate()

    def has_loaded():
        with suppress(redis.ConnectionError):
            return client.ping() and not (tmp_path / "loading").exists()

    with running():
        eventually(has_loaded)
        assert client.config_get(*redis_server.SETTINGS) == redis_server.SETTINGS
        client.set("kept", 1)
    os.utime(dump, (0, time.time() - redis_server.SNAPSHOT_KEPT_SECONDS - 61))
    with running():
        eventually(lambda: not dump.exists())
        assert client.get("kept")
    dump.write_bytes(dump.read_bytes()[:-3])
    with running() as server:
        assert server.wait(30) == 1
    with running():
        eventually(has_loaded)
        assert not client.get("kept")


def test_only_the_proxy_is_published():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["proxy"]


def test_secrets_have_no_default_and_are_made_once(tmp_path):
    text = (DEPLOY / "compose.yaml").read_text()
    required = set(re.findall(r"\$\{(\w+):\?", text))
    secrets = {"SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD"}
    assert not secrets & set(re.findall(r"\$\{(\w+)(?:\}|:?-)", text))

    assert make_env(tmp_path).returncode == 0
    made = read_env(tmp_path)
    assert secrets <= required <= made.keys()
    assert len({made[name] for name in secrets if len(made[name]) == 64}) == 3
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    assert make_env(tmp_path).returncode == 1
    assert read_env(tmp_path) == made


@pytest.mark.parametrize("domain", ["", "--help", "https://example.com", "a b"])
def test_make_env_takes_only_a_host_name(tmp_path, domain):
    assert "Usage" in make_env(tmp_path, domain).stderr
    assert not (tmp_path / ".env").exists()


def test_image_can_consume_and_a_restore_stops_every_process():
    assert "--requirement requirements-kafka.txt" in (DEPLOY / "Dockerfile").read_text()
    running = {name for name, each in SERVICES.items() if "build" in each} - {"migrate"}
    (stopped,) = re.findall(r"docker compose stop (.*)", (DEPLOY / "restore").read_text())
    assert "consume" in running and running <= set(stopped.split())


def test_prune_has_a_volume_that_its_user_may_write_to():
    (mount,) = SERVICES["background"]["volumes"]
    volume, directory = mount.split(":")
    assert volume in COMPOSE["volumes"]
    # A new volume takes the owner of the image's directory.
    assert re.search(rf"--owner 10001 .*{directory}\n", (DEPLOY / "Dockerfile").read_text())


def test_proxy_can_be_reached_over_ipv6_without_a_relay():
    networks = [COMPOSE["networks"][name] for name in SERVICES["proxy"]["networks"]]
    assert "${IPV6:-true}" in [each.get("enable_ipv6") for each in networks]
