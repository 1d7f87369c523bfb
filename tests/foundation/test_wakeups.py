"""Wake-ups from several processes, through the real Redis."""

import time
import uuid
from unittest import mock

from foundation.workers import wakeups
from foundation.workers.wakeups import WakeUp
from tests.support.waiting import eventually

GAP_SECONDS = 0.2


class Counted(WakeUp):
    """It keeps the real `wake`, which the tests' workers replace."""

    wake = WakeUp.wake


def test_processes_share_one_gap_and_none_of_them_loses_its_wake_up():
    task, times = Counted(f"test-{uuid.uuid4()}", "none"), []

    def run_at_once(own, args, expires):
        times.append(time.monotonic())
        wakeups.redis.common.send([(b"DEL", own.queued_key(args))])

    began = time.monotonic()
    with mock.patch.object(Counted, "send", run_at_once):
        for _ in range(3):
            with mock.patch.object(wakeups, "_sender", wakeups._Sender()):  # Another process's.
                task.wake_soon(gap_seconds=GAP_SECONDS)
        eventually(lambda: len(times) == 3)
    assert times[-1] - began >= 1.9 * GAP_SECONDS
