import pytest

pytest.register_assert_rewrite(
    "tests.model.leagues", "tests.model.lookups", "tests.model.replay", "tests.model.moderators"
)
