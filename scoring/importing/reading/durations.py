"""Race times, such as 1:23.456 or 2h 8m 37s, as seconds."""

import re
from decimal import Decimal

_FRACTION = r"(?:[.,](?P<fraction>\d{1,20}))?"
_FORMS = [
    re.compile(form, re.ASCII | re.IGNORECASE)
    for form in (
        rf"(?P<m>\d{{1,9}}):(?P<s>[0-5]\d){_FRACTION}",
        rf"(?:(?P<d>\d{{1,9}}) days?,? )?(?P<h>\d{{1,9}}):(?P<m>[0-5]\d):(?P<s>[0-5]\d){_FRACTION}",
        # Games often set milliseconds off with one more colon.
        r"(?:(?P<h>\d{1,9}):)?(?P<m>[0-5]?\d):(?P<s>[0-5]\d):(?P<fraction>\d{3})",
        r"""(?P<m>\d{1,9})['\u2032](?P<s>[0-5]\d)(?:(?:"|''|\u2033|\.)(?P<fraction>\d{1,9})?)"?""",
        # A bare 5m is not taken, as it may be metres or millions.
        r"(?:PT|(?=.*[hs]))(?=\d)(?:(?P<d>\d{1,9})d ?)?(?:(?P<h>\d{1,9})h ?)?"
        rf"(?:(?P<m>\d{{1,9}})m ?)?(?:(?P<s>\d{{1,9}}){_FRACTION} ?s ?)?(?:(?P<ms>\d{{1,9}})ms)?",
        r"(?=\d.*[ihs])(?:(?P<h>\d{1,9}) ?(?:h|hrs?|hours?)[ :,]{0,2})?"
        r"(?:(?P<m>\d{1,9}) ?min(?:ute)?s?[ :,]{0,2})?"
        rf"(?:(?P<s>\d{{1,9}}){_FRACTION} ?(?:s|sec(?:ond)?s?)[ :,]{{0,2}})?"
        r"(?:(?P<ms>\d{1,9}) ?ms)?",
    )
]
_MAY_BE_ONE = re.compile("[:'\u2032hmsHMS]")
_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}


def seconds_in(text: str) -> Decimal | None:
    """Returns None if the text is not a duration. 1:23 means minutes and seconds."""
    if not _MAY_BE_ONE.search(text):
        return None
    for form in _FORMS:
        if found := form.fullmatch(text):
            parts = found.groupdict("0")
            whole = sum(int(parts.get(name, 0)) * size for name, size in _MILLISECONDS.items())
            return Decimal(whole) / 1000 + Decimal(f"0.{parts['fraction']}")
    return None
