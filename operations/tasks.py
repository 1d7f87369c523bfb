"""Resuming after a restore, when the console has asked for it. It can outlast any web request."""

import logging

from boards import audit, restores, wakeups
from boards.locks import Job
from boards.models import Interruption
from foundation.http.problems import Problem
from foundation.stores.postgres import is_outage
from operations.carrying.everything import carry_over
from operations.carrying.old_database import find_on_this_server
from scoring.tasks import task

log = logging.getLogger(__name__)


@task(wakeups.RESUME, Job.RESUME)
def resume() -> None:
    hold = restores.present_hold()
    if hold is None or not hold.resume_asked_by:
        return
    row = Interruption.objects.filter(id=hold.id)
    try:
        if (old_url := find_on_this_server(hold)) is None:
            raise Problem("state_conflict", "The old database no longer answers.")
        row.update(resume_report=carry_over(old_url, hold).describe())
    except Problem as problem:
        row.update(resume_asked_by="", resume_report=problem.detail)
    except Exception as error:
        if is_outage(error):
            raise
        log.exception("The old database could not be carried over")
        row.update(resume_asked_by="", resume_report="The log of `background` has the cause.")
    else:
        restores.resume(audit.Actor(hold.resume_asked_by), hold.id)
