"""Which countries there are: those of ISO 3166-1, and Kosovo. Each is stored as its two letters."""

import functools

import pycountry

from boards import names
from leaderboard_site.http.problems import invalid

# ISO has given Kosovo no code. This is the one in common use.
_EXTRA_CODES = ("XK",)
_ALIASES = {"UK": "GB"}


def code_of(text: str) -> str | None:
    """The code to store for what was sent, or None if that names no country."""
    return _codes().get(text.upper()) if text.isascii() else None


def checked(field: str, text: str) -> str:
    if (code := code_of(text)) is None:
        raise invalid(field, "must be a two-letter ISO 3166-1 code, such as DE, or XK for Kosovo")
    return code


def standard_scope(scope: str) -> str | None:
    """`country-GB` for `country-UK`, and None for a country that there is not.

    Any other scope is given back as it is.
    """
    if not names.is_country_scope(scope):
        return scope
    code = code_of(scope.removeprefix(names.COUNTRY_PREFIX))
    return code and names.COUNTRY_PREFIX + code


@functools.cache
def _codes() -> dict[str, str]:
    codes = [*(country.alpha_2 for country in pycountry.countries), *_EXTRA_CODES]
    return {code: code for code in codes} | _ALIASES
