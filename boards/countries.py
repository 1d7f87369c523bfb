"""Which countries there are: those of ISO 3166-1, and Kosovo. Each is stored as its two letters."""

import functools
import unicodedata
from importlib import resources

import pycountry
from django_countries.base import CountriesBase
from django_countries.ioc_data import IOC_TO_ISO

from foundation.http.problems import invalid

# ISO has given Kosovo no code. This is the one in common use.
_EXTRA_CODES = ("XK",)
_FIRST_FLAG_LETTER = 0x1F1E6
_ALIASES = {"UK": "GB"}
# Results files use these names and former Olympic codes, which neither library knows.
_OTHER_NAMES = {
    "GB": ["Great Britain", "England", "Scotland", "Wales", "Northern Ireland"],
    "XK": ["Kosovo", "KOS", "XKX"],
    "CI": ["Ivory Coast"],
    "TW": ["Chinese Taipei"],
    "SG": ["SIN"],
    "TT": ["TRI"],
    "LB": ["LIB"],
}


def code_of(text: str) -> str | None:
    """The code to store for what was sent, or None if that names no country."""
    return _codes().get(text.upper()) if text.isascii() else None


@functools.lru_cache(maxsize=1024)
def find(text: str) -> str | None:
    """Like `code_of`, for a file: it also knows three-letter and Olympic codes, and names."""
    return code_of(text) or _codes_by_name().get(_letters(text))


def checked(field: str, text: str) -> str:
    if (code := code_of(text)) is None:
        raise invalid(field, "must be a two-letter ISO 3166-1 code, such as DE, or XK for Kosovo")
    return code


def flag(code: str) -> str:
    return "".join(chr(_FIRST_FLAG_LETTER + ord(letter) - ord("A")) for letter in code)


def name_of(code: str) -> str:
    return _short_names().get(code, code)


@functools.cache
def _short_names() -> dict[str, str]:
    lines = resources.files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text("utf-8")
    listed = dict(line.split("\t") for line in lines.splitlines() if not line.startswith("#"))
    return listed | {"XK": "Kosovo"}


@functools.cache
def _codes() -> dict[str, str]:
    codes = [*(country.alpha_2 for country in pycountry.countries), *_EXTRA_CODES]
    return {code: code for code in codes} | _ALIASES


@functools.cache
def _codes_by_name() -> dict[str, str | None]:
    """An ambiguous name maps to None. For example, BRN is Brunei, but Bahrain at the Olympics."""
    pairs = [
        (getattr(country, kind, ""), country.alpha_2)
        for country in pycountry.countries
        for kind in ("alpha_3", "name", "common_name", "official_name")
    ]
    pairs += IOC_TO_ISO.items()
    pairs += [(name, code) for code, name in CountriesBase.COMMON_NAMES.items()]
    for by_code in (CountriesBase.OLD_NAMES, _OTHER_NAMES):
        pairs += [(name, code) for code, others in by_code.items() for name in others]
    codes: dict[str, str | None] = {"": None}
    for name, code in pairs:
        if codes.setdefault(_letters(str(name)), code_of(code)) != code:
            codes[_letters(str(name))] = None
    return codes


def _letters(text: str) -> str:
    """Strips the text of case, accents, spaces and punctuation."""
    decomposed = unicodedata.normalize("NFKD", text.casefold().replace("&", "and"))
    return "".join(filter(str.isalnum, decomposed))
