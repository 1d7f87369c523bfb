import random
from datetime import UTC, datetime

from operations.local import demo_game


def test_demo_ladders_top_is_still_changing_order_after_hours():
    rng, now, ratings = random.Random(1), datetime.now(UTC), {}
    reordered, leaders = [], []
    for _ in range(10_000):
        for event in demo_game.play_brawl(rng, "match", now):
            ratings[event["playerId"]] = event["score"]
        before, leaders = leaders, sorted(ratings, key=ratings.get, reverse=True)[:10]
        reordered.append(leaders != before)
    assert sum(reordered[-1000:]) > 800
