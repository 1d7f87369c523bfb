"""Restores, each carried out as docs/backups.md says: hold, send again, resume."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

from operations.local import programs
from tests.faults.api import PATIENCE_SECONDS, Stuck
from tests.faults.fault import EVERY_PART, Fault, Scene
from tests.faults.history import Restore
from tests.faults.stack import paused

# The season must outlast its first scores, the start of the backup, and the scores that are lost.
SEASON_LENGTH, TIME_TO_PLAY = timedelta(seconds=20), timedelta(seconds=6)


def files_restored(scene: Scene):
    """PostgreSQL's files are exchanged under the running service, which cannot recognise that."""
    stack, organiser = scene.stack, scene.prizes.organiser
    cluster, backup = stack.data / "postgres", stack.data.parent / "backup"
    with scene.prizes.turn:
        backup_began_at = time.time()
        organiser.note_backup()
        _copy_files(stack, cluster, backup)
        organiser.play(newcomers=True)
        for _ in range(2):
            for _ in range(scene.chance.randrange(6)):
                organiser.step()
            if scene.chance.random() < 0.5:
                organiser.finish_season()
        with _resending(scene, backup_began_at) as note_loss, paused(stack.family("background")):
            with stack.down("postgres"):
                note_loss()
                # `up` holds the directory itself open, so its contents are exchanged.
                for path in list(cluster.iterdir()):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                for path in list(backup.iterdir()):
                    path.rename(cluster / path.name)
            stack.database().close()
            _command(stack, "hold")


def dump_restored(scene: Scene):
    """A season ends by itself and pays after the backup. A new install must pay the same."""
    stack, organiser = scene.stack, scene.prizes.organiser
    dump = stack.data.parent / f"{time.time()}.dump"
    with scene.prizes.turn:
        organiser.start_contest(ends_in=SEASON_LENGTH)
        backup_began_at = time.time()
        organiser.note_backup()
        _command(stack, "backup", dump)
        if datetime.now(UTC) + TIME_TO_PLAY < organiser.ends_at:
            organiser.play(4, newcomers=True)
            organiser.report(leader=True)
        organiser.finish_season()
        organiser.check_payouts()
        with _resending(scene, backup_began_at) as note_loss:
            stack.stop()
            note_loss()
            stack.start_from(dump)


@contextmanager
def _resending(scene, backup_began_at):
    """Senders stop for the block, then send again what the backup may lack. Readers go on."""
    restores = scene.api.history.restores
    with ExitStack() as stopped:
        for sender in scene.senders:
            stopped.enter_context(sender.turn)
        yield lambda: restores.append(Restore(backup_began_at, time.time()))
        scene.linger()
        for sender in scene.senders:
            sender.resend_after(restores[-1])
    scene.prizes.organiser.resend()
    _command(scene.stack, "resume")
    scene.prizes.organiser.catch_up()


def _copy_files(stack, cluster, backup):
    stack.database().close()
    program = programs.postgres_bin() / "pg_basebackup"
    options = ["--checkpoint=fast", "--no-sync", "--no-manifest", "--wal-method=fetch"]
    command = [program, f"--dbname={stack.env['DATABASE_URL']}", f"--pgdata={backup}", *options]
    if subprocess.run(command, timeout=PATIENCE_SECONDS).returncode:
        raise Stuck("pg_basebackup failed")
    owner = cluster.stat()
    for path in backup.rglob("*"):
        os.chown(path, owner.st_uid, owner.st_gid)


def _command(stack, *arguments):
    if (done := stack.command(*arguments)).returncode:
        raise Stuck(f"flowrank {arguments[0]} failed: {done.stdout[-1500:]}")


FAULTS = [
    # An attempt that a paused web process held back must not land among those sent again.
    Fault("postgres restored", files_restored, {"postgres", "web", "background", "senders"}),
    Fault("postgres from a dump", dump_restored, EVERY_PART),
]
