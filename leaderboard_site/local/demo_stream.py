"""The `demo` process: a game server that reports a match every few seconds."""

import os
import random
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from leaderboard_site.local import demo_cheats, demo_game
from leaderboard_site.local.api_client import ApiClient, ApiError
from leaderboard_site.local.data_dir import DataDir

MEAN_SECONDS_BETWEEN_MATCHES = 2


def play(server: ApiClient, manager: ApiClient) -> None:
    rng = random.Random()
    cheats = demo_cheats.Trickle(server, manager, rng)
    while True:
        cheats.drip(datetime.now(UTC))
        events = demo_game.play_match(rng, f"match-{uuid.uuid4().hex[:12]}", datetime.now(UTC))
        try:
            results = server.call("POST", "/v1/scores/batch", {"events": events})["results"]
        except ApiError as error:
            print(error)
        else:
            for result in results:
                if result["status"] == "error":
                    print(f"{result['eventId']} was refused: {result['error']['detail']}")
        time.sleep(rng.uniform(0.25, 1.75) * MEAN_SECONDS_BETWEEN_MATCHES)


if __name__ == "__main__":
    data = DataDir(Path(os.environ["FLOWRANK_DATA"]))
    keys = (data.recall(name) for name in (demo_game.SERVER_KEY, demo_game.MANAGER_KEY))
    play(*(ApiClient(int(sys.argv[1]), key) for key in keys))
