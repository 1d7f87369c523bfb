import io
import re
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import pytest
from django.core.management import CommandError, call_command


class Result(NamedTuple):
    out: str
    err: str
    exit_code: int

    @property
    def counts(self):
        """Accepted, duplicates and refused."""
        found = re.search(r"(\d+) accepted, (\d+) duplicates, (\d+) refused", self.out)
        assert found, self
        return tuple(map(int, found.groups()))

    @property
    def refusals(self):
        return {int(line): cause for line, cause in re.findall(r"line (\d+): (.*)", self.err)}


class Killed(BaseException):
    pass


@pytest.fixture
def import_file(game, tmp_path):
    def import_file(content, *options, mode="solo", name="scores.csv"):
        path, out, err = tmp_path / name, io.StringIO(), io.StringIO()
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            file = name if name == "-" else str(path)
            call_command("import", game.id, mode, file, *options, stdout=out, stderr=err)
        except CommandError as error:
            return Result(out.getvalue(), f"{err.getvalue()}{error}", error.returncode)
        return Result(out.getvalue(), err.getvalue(), 0)

    return import_file


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("scoring.importing.run.BATCH_SIZE", 2)


@pytest.fixture
def killed_at():
    @contextmanager
    def killed_at(owner, name, call):
        """The command dies on entering a function for the nth time."""
        real, calls = getattr(owner, name), iter(range(1, call + 1))

        def dying(*args, **options):
            if next(calls) == call:
                raise Killed
            return real(*args, **options)

        with mock.patch.object(owner, name, dying), pytest.raises(Killed):
            yield

    return killed_at
