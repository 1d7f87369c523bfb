"""Names for a server's runs. Within one run, no write that it took has been taken back."""

import hashlib

from django.conf import settings
from redis.exceptions import ResponseError

from foundation.stores.redis.commands import Command, info_fields

ASK: Command = (b"INFO", b"server", b"replication")


def run_in(report: bytes) -> bytes:
    """Forty characters, from the answer to `ASK`."""
    info = info_fields(report)
    if "run_id" not in info:
        raise ResponseError("INFO gave no run_id; FlowRank needs Redis 7 or later, or Valkey")
    if settings.REGION:  # A replica shares this with its primary, for as long as they agree.
        return info["master_replid"].encode()
    # A server keeps its run ID while it is deposed, refilled from another and promoted again.
    term = f"{info['run_id']} {info.get('role')} {info.get('master_replid')}"
    return hashlib.sha1(term.encode(), usedforsecurity=False).hexdigest().encode()
