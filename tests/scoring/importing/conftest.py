import io
import re
import shlex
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
        return {int(line): cause for line, cause in re.findall(r"(?m)^line (\d+): (.*)", self.err)}

    @property
    def commands(self):
        """The arguments of each command that it suggests."""
        return [shlex.split(each) for each in re.findall(r"(?m)^  flowrank import (.*)", self.err)]


def run_import(*arguments):
    out, err = io.StringIO(), io.StringIO()
    try:
        call_command("import", *arguments, stdout=out, stderr=err)
    except CommandError as error:
        return Result(out.getvalue(), f"{err.getvalue()}{error}", error.returncode)
    return Result(out.getvalue(), err.getvalue(), 0)


class Killed(BaseException):
    pass


@pytest.fixture
def import_file(game, tmp_path):
    def import_file(content, *options, mode="solo", name="scores.csv"):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        file = name if name == "-" else str(path)
        return run_import(game.id, *filter(None, [mode]), file, *options)

    return import_file


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("scoring.importing.submissions.BATCH_SIZE", 2)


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
