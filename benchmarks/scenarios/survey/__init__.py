"""Every endpoint, live view, page and command, one at a time, on data that nothing is tuned to.

It works in an install of its own, since much of what it stores cannot be deleted.
"""

from benchmarks.bench import Bench, own_install
from benchmarks.browser import signed_in
from benchmarks.database import connected
from benchmarks.flowrank import FlowRank
from benchmarks.population import MIN_PLAYERS
from benchmarks.report import Outcome, progress
from benchmarks.scenarios.survey import (
    commands,
    loading,
    managing,
    moderation,
    pages,
    playing,
    throughput,
)
from benchmarks.scenarios.survey.crowd import Crowd
from benchmarks.scenarios.survey.timing import ROUNDS, Survey


async def run(bench: Bench, outcome: Outcome) -> None:
    # The webhook points at the install itself.
    async with own_install(bench, MIN_PLAYERS, WEBHOOK_ALLOWED_NETWORKS="127.0.0.0/8") as flowrank:
        await run_on(flowrank, Crowd(bench.flowrank.population.size), bench.seconds, outcome)


async def run_on(flowrank: FlowRank, crowd: Crowd, seconds: int, outcome: Outcome) -> None:
    document = (await flowrank.client.call("GET", "/v1/openapi.json", "")).json()
    async with connected(flowrank.stack) as database:
        survey = Survey(flowrank, database, crowd, document, outcome)
        try:
            await loading.load(survey)
            await _time_everything(survey)
            await throughput.measure(survey, seconds)
            await managing.delete_modes(survey)
        finally:
            survey.print_table()
    outcome.faults += [f"{operation} was not timed" for operation in survey.untimed()]


async def _time_everything(survey: Survey) -> None:
    async with signed_in(survey.flowrank.stack) as browser:
        progress("Ending the season")
        await managing.begin_review(survey)
        await pages.visit_review(survey, browser)
        await managing.finalize(survey)
        progress("Calling the API")
        for turn in range(ROUNDS):
            for part in (*playing.PARTS, *moderation.PARTS, *managing.PARTS, pages.watch):
                await part(survey, turn)
        await moderation.decide_in_bulk(survey)
        await managing.revise_and_archive(survey)
        progress("Visiting the pages")
        await pages.visit_all(survey, browser)
    progress("Running the commands")
    await commands.run_all(survey)
    await moderation.erase(survey)
