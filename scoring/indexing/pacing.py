"""Each continuous check's position and pause, kept in Redis. Losing them costs only time."""

from typing import TypeVar

import msgspec

from foundation.stores import redis
from scoring.indexing import health

State = TypeVar("State")
_PAUSE = redis.Script(__file__, "pause", redis.common)


def load_position(check: str, shape: type[State]) -> State | None:
    try:
        return msgspec.json.decode(
            health.inspect([(b"GET", f"fr:place:{check}")], redis.common)[0] or b"", type=shape
        )
    except msgspec.DecodeError:
        return None


def save_position(check: str, position: object) -> None:
    redis.common.send([(b"SET", f"fr:place:{check}", msgspec.json.encode(position))])


def take_turn(check: str, seconds: float) -> bool:
    """Returns whether the check may run now. If it may, other workers must wait `seconds`."""
    return bool(redis.common.send([(*_pausing(check, seconds), b"NX")])[0])


def pause(check: str, seconds: float) -> None:
    redis.common.send([_pausing(check, seconds)])


def is_paused(check: str) -> bool:
    return bool(redis.common.send([(b"EXISTS", f"fr:pause:{check}")])[0])


def _pausing(check: str, seconds: float) -> redis.Command:
    return _PAUSE.command([f"fr:pause:{check}"], [1 + int(seconds * 1000)])
