"""Text that people write, such as reasons and notes, and how erased players' names leave it.

`moderation.privacy.stored_text` removes the names from what is already stored. While it does, new
text loses them here, before it is stored.
"""

import re
import unicodedata
from collections.abc import Iterable

from boards import locks, names
from boards.models import Player, TextErasure
from foundation.http.problems import invalid

MARK = "[erased]"  # The function `boards_is_redaction` in PostgreSQL knows it too.
MAX_CHARACTERS = 1000
MAX_TERMS_IN_A_FILTER = 300

# Thai, Lao, Myanmar, Khmer, Japanese, Chinese and Korean put no space after a name.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af\uff66-\uff9f"
_LETTER = rf"[^\W{_UNSPACED}]"
# These match the rest of a longer ID, such as `ava-2`, on either side of a name that was found.
_ID_BEFORE = re.compile(r"(?:\w+[-.:@#|])*\Z")
_ID_AFTER = re.compile(r"(?:[-.:@#|]\w+)*")


def checked(game_id: int, value: str, *, required: bool = False, field: str = "reason") -> str:
    """The text to store. Call this in the transaction that stores it."""
    text = value.strip()
    if len(text) > MAX_CHARACTERS or (required and not text):
        raise invalid(field, f"must say why, in at most {MAX_CHARACTERS} characters")
    names.plain(field, " ".join(text.split()))  # Line breaks and tabs are welcome here.
    return text and redactor_for_writing(game_id).redact(text)


def redactor_for_writing(game_id: int) -> "Redactor":
    """An erasure that begins after this call waits for the caller's commit, then reads its text."""
    locks.note_writing_text(game_id)
    return Redactor(game_id, TextErasure.objects.filter(game_id=game_id))


class Redactor:
    """Replaces some players' IDs and names, in any letter case, where they stand whole."""

    def __init__(self, game_id: int, erasures: Iterable[TextErasure]) -> None:
        listed = list(erasures)
        self._game_id = game_id
        self.player_ids = {each.external_id for each in listed}
        self._terms = {
            unicodedata.normalize(form, term.strip())
            for each in listed
            for term in (each.external_id, *each.names)
            for form in ("NFC", "NFD")
            if term.strip()
        }
        self._any = _matching(self._terms)
        self._distinctive = _matching(term for term in self._terms if not _is_common(term))
        self._is_taken: dict[str, bool] = {}

    def redact(self, text: str) -> str:
        return self._any.sub(self._replacement, text)

    def redact_data(self, text: str) -> str:
        """Redacts text that a program wrote. Short terms such as `1` are left, as likely data."""
        return self._distinctive.sub(self._replacement, text)

    @property
    def filter(self) -> str:
        """A regular expression for PostgreSQL that matches every text that `redact` would change.

        It spells out each letter's cases, which PostgreSQL would take from the database's locale.
        """
        if len(self._terms) > MAX_TERMS_IN_A_FILTER:
            return "."
        words = {max(term.split(), key=len) for term in self._terms}
        # Without these bounds, the ID `a` or `p1` would let nearly every text through.
        plain = {word for word in words if re.fullmatch(r"\w(.*\w)?", word, re.ASCII)}
        bounded = f"(^|[^0-9A-Za-z_])({'|'.join(map(_any_case, sorted(plain)))})($|[^0-9A-Za-z_])"
        return "|".join([bounded] * bool(plain) + [*map(_any_case, sorted(words - plain))])

    def _replacement(self, found: re.Match[str]) -> str:
        if found[0] == MARK:
            return MARK
        before = found.string[max(0, found.start() - names.MAX_ID_BYTES) : found.start()]
        start, end = _ID_BEFORE.search(before), _ID_AFTER.match(found.string, found.end())
        whole = f"{start[0] if start else ''}{found[0]}{end[0] if end else ''}"
        return MARK if whole in self._terms or not self._is_a_player(whole) else found[0]

    def _is_a_player(self, player_id: str) -> bool:
        if player_id not in self._is_taken:
            named = Player.objects.filter(game_id=self._game_id, external_id=player_id)
            self._is_taken[player_id] = named.exists()
        return self._is_taken[player_id]


def _is_common(term: str) -> bool:
    return len(term) < (4 if term.isdigit() else 3)


def _matching(terms: Iterable[str]) -> re.Pattern[str]:
    """The pattern also matches `MARK`, so that a player called `erased` is not found inside it."""
    longest_first = sorted(terms, key=len, reverse=True)
    return re.compile("|".join([re.escape(MARK), *map(_whole, longest_first)]), re.IGNORECASE)


def _whole(term: str) -> str:
    pattern = r"\s+".join(map(re.escape, term.split()))
    if term.isascii() and not any(map(str.isalnum, term)):  # A name such as `-` is in any text.
        return rf"(?<!\S){pattern}(?!\S)"
    if term.isdigit() and _is_common(term):  # Do not match inside 1.5, 1,000, 1:30 or a date.
        pattern = rf"(?<!\d[-.,:/]){pattern}(?![-.,:/]\d)"
    before = f"(?<!{_LETTER})" if re.match(_LETTER, term[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, term[-1]) else ""
    return before + pattern + after


def _any_case(word: str) -> str:
    pattern = ""
    for letter in word:
        cases = sorted({letter, letter.lower(), letter.upper(), letter.upper().lower()})
        pattern += "[" + "".join(f"\\U{ord(each):08x}" for each in cases if len(each) == 1) + "]"
    return pattern
