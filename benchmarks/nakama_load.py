"""Loads the benchmark's board into a migrated Nakama database. Start Nakama afterwards.

Its API takes one record a request, and it fills its rank cache only when it starts.
"""

import argparse
import sys

import psycopg
from psycopg.conninfo import conninfo_to_dict

from benchmarks.errors import BenchmarkError
from benchmarks.loopback import require_loopback
from benchmarks.nakama import leaderboard_id, owner_id
from benchmarks.population import Population, player_name

# The table's defaults are the rest: descending, best score, ranks on, no reset.
CREATE = "INSERT INTO leaderboard (id) VALUES (%s)"
COPY = "COPY leaderboard_record (leaderboard_id, owner_id, username, score) FROM STDIN"


def load(database_url: str, population: Population) -> None:
    host = require_loopback(str(conninfo_to_dict(database_url).get("host", "")))
    board = leaderboard_id(population)
    with psycopg.connect(database_url, hostaddr=host, autocommit=True, connect_timeout=10) as db:
        for setting in ("fsync", "synchronous_commit"):
            if db.execute("SELECT current_setting(%s)", [setting]).fetchone() != ("on",):
                raise BenchmarkError(f"Turn {setting} on: both sides must commit durably.")
        with db.transaction(), db.cursor() as cursor:
            cursor.execute("DELETE FROM leaderboard WHERE id = %s", [board])
            cursor.execute(CREATE, [board])
            with cursor.copy(COPY) as copy:
                for player in range(population.size):
                    score = population.loaded_score(player)
                    copy.write_row((board, owner_id(player), player_name(player), score))
        db.execute("VACUUM ANALYZE leaderboard_record")
    print(f"Loaded {board}. Start or restart Nakama.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.nakama_load", description=__doc__)
    parser.add_argument("database_url", help="such as postgresql://nakama@127.0.0.1:5432/nakama")
    parser.add_argument("--players", type=int, default=1_000_000)
    options = parser.parse_args()
    try:
        load(options.database_url, Population(options.players))
    except (BenchmarkError, psycopg.Error) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
