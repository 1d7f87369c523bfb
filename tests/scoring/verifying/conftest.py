import pytest


@pytest.fixture
def played(game):
    """Sixty players with two events each. Every third is German, and every other plays in `eu`."""
    from tests.scoring.verifying.tampering import from_index

    game.mode(policy="cumulative", scopes=["eu"], countryBoards=True)
    game.fill(
        [
            game.event(f"p{number:02}", number + extra, playerName=f"Name {number}")
            | ({} if number % 3 else {"country": "DE"})
            | ({} if number % 2 else {"scopeId": "eu"})
            for extra in (1, 100)
            for number in range(60)
        ]
    )
    for scope in ("global", "eu", "country-DE"):
        from_index(game, f"solo:all-time:{scope}")
    return game


@pytest.fixture
def unattended(played, workers):
    """Scores are applied, but nothing is looked for or repaired unless the test asks."""
    from scoring import tasks

    with workers.paused(tasks.patrol, tasks.keep_up, tasks.repair):
        yield played


@pytest.fixture(autouse=True)
def drift_forgotten(game):
    """Or later tests would find it on the home page and in the metrics."""
    from boards.models import Drift

    yield
    Drift.objects.filter(board__season__mode__game__slug=game.id).delete()
