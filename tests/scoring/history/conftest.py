from datetime import UTC, datetime

import pytest

from tests.scoring.verifying.conftest import drift_forgotten  # noqa: F401


@pytest.fixture
def prune(game, tmp_path):
    """Runs the command on all that has been received. Earlier tests' events go first."""
    from boards import audit, names
    from scoring.history import pruning
    from tests.support.commands import flowrank

    def run(*options, to=tmp_path / "export", status=0):
        now = datetime.now(UTC).isoformat()
        found, output = flowrank("prune", "--before", now, "--export", str(to), *options)
        assert found == status, output
        return output

    # Not by the command, since some were received while the clock stood in the future.
    (earlier := tmp_path / "earlier").mkdir()
    list(pruning.prune(audit.COMMAND_LINE, names.END_OF_TIME, earlier, unarchived=True))
    return run
