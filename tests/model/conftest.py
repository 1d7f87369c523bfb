import pytest

pytest.register_assert_rewrite("tests.model.replay", "tests.model.moderators")
