"""A browser that is signed in to the console."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from benchmarks.client import TIMEOUT_SECONDS
from benchmarks.errors import BenchmarkError
from benchmarks.stack import Stack


@asynccontextmanager
async def signed_in(stack: Stack) -> AsyncIterator[httpx.AsyncClient]:
    async with httpx.AsyncClient(
        base_url=f"http://{stack.address}", timeout=TIMEOUT_SECONDS, trust_env=False
    ) as browser:
        try:
            await browser.get("/admin/login/")
            form = {
                "username": "admin",
                "password": (stack.data / "state" / "admin-password").read_text().strip(),
                "csrfmiddlewaretoken": browser.cookies["csrftoken"],
            }
            await browser.post("/admin/login/", data=form)
            (await browser.get("/admin/")).raise_for_status()
            yield browser
        except httpx.HTTPError as error:
            raise BenchmarkError(f"The console did not answer: {error!r}") from None
