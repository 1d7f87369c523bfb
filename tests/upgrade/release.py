"""The files that a release leaves in `releases/`. They are never edited once it is out."""

import gzip
import hashlib
import json
from pathlib import Path

from tests.support.source import PACKAGES

ROOT = Path(__file__).parents[2]
RELEASES = Path(__file__).with_name("releases")
SECRET_KEY = "Signs the player token that each stored release holds, and nothing else."


def migration_digests():
    return {
        path.relative_to(ROOT).as_posix(): hashlib.sha256(path.read_text().encode()).hexdigest()
        for package in PACKAGES
        for path in sorted((ROOT / package).glob("**/migrations/[0-9]*"))
    }


class Release:
    def __init__(self, version):
        self.version = version
        self._directory = RELEASES / version

    def write(self, dump, facts, answers):
        self._directory.mkdir(parents=True, exist_ok=True)
        (self._directory / "database.sql.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))
        (self._directory / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
        lines = [json.dumps({"path": path, "answer": answers[path]}) + "\n" for path in answers]
        (self._directory / "answers.jsonl").write_text("".join(lines))

    def dump(self):
        return gzip.decompress((self._directory / "database.sql.gz").read_bytes())

    def facts(self):
        """Its time, its migrations, and the credentials and IDs that its users hold."""
        return json.loads((self._directory / "facts.json").read_text())

    def answers(self):
        lines = map(json.loads, (self._directory / "answers.jsonl").read_text().splitlines())
        return {line["path"]: line["answer"] for line in lines}
