"""The alert rules, the dashboard and the manual, against promtool and a real scrape."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.metrics import scrape
from tests.support.source import ROOT

ALERTS, ALERT_TESTS = (ROOT / f"deploy/prometheus/{name}.yml" for name in ("alerts", "alerts.test"))
DASHBOARD = ROOT / "deploy/grafana/flowrank.json"
MANUAL = ROOT / "docs/monitoring.md"


def promtool(*arguments, text=None):
    program = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
    if program is None:
        pytest.skip("promtool is missing; scripts/test installs it")
    done = subprocess.run([program, *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_fires_when_it_should_and_not_before():
    promtool("check", "config", "--syntax-only", ALERTS.with_name("prometheus.yml"))
    promtool("test", "rules", ALERT_TESTS)
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    tested = {test["name"] for test in yaml.safe_load(ALERT_TESTS.read_text())["tests"]}
    assert tested == {rule["alert"] for rule in group["rules"]}


def test_dashboard_queries_parse(tmp_path):
    panels = json.loads(DASHBOARD.read_text().replace("$__rate_interval", "1m"))["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    rules = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def test_scrape_is_well_formed(service):
    promtool("check", "metrics", text=scrape(service).text)


def test_manual_lists_exactly_the_metrics_that_exist(service):
    existing = re.findall(r"^# TYPE (\w+)", scrape(service).text, re.MULTILINE)
    assert set(re.findall(r"`(flowrank_\w+)", MANUAL.read_text())) == set(existing)


@pytest.mark.parametrize("path", [ALERTS, DASHBOARD, MANUAL], ids=lambda path: path.name)
def test_every_metric_and_label_value_that_is_named_exists(service, game, path):
    game.mode()
    game.batch([game.event("ava", 1)])
    game.post(game.event("ava", 1))
    game.top(), game.rank("ava"), game.around("ava"), game.friends(playerId="ava")
    game.call("GET", "/readyz")
    found = scrape(service)
    existing = {each.name for each in found.samples} | set(re.findall(r"TYPE (\w+)", found.text))
    named = re.findall(r"(flowrank_\w+)(\{.*?\})?", path.read_text().replace('\\"', '"'))
    assert {name for name, _ in named} <= existing
    for name, selector in named:
        for label, values in re.findall(r'(\w+)(?:=~|!=|=)"(.*?)"', selector):
            if label != "status":
                seen = found.values(name.removeprefix("flowrank_"), label)
                assert set(values.split("|")) <= seen.keys(), name
