from pathlib import Path

import pytest

from tests.scoring.history.played import stored_ids


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="It needs Linux's tmpfs at /dev/shm.")
def test_export_to_memory_is_refused_even_through_a_link(game, prune, tmp_path):
    game.mode()
    game.submit("ava", 1)
    (tmp_path / "link").symlink_to("/dev/shm")
    for directory in (Path("/dev/shm"), tmp_path / "link"):
        assert "tmpfs" in prune(to=directory / tmp_path.name, status=1)
    assert len(stored_ids(game)) == 1
