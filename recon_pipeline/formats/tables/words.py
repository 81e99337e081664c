"""The words of labels and of `where`."""

import re
from collections.abc import Callable
from functools import cache

from recon_pipeline.formats.tables.cells import NESTED, SHEET_ERROR, Unreadable, fold, sheet_text
from recon_pipeline.formats.tables.nested import is_nested, items_of

_YES = "true yes y t 1 wahr ja vrai oui verdadero sí si sì vero verdadeiro sim waar ✓ ✔ ✅"
_NO = "false no n f 0 falsch nein faux non falso não onwaar nee ✗ ✘ ❌"
_RIGHT = "right correct pass passed ok 👍"
_WRONG = "wrong incorrect fail failed 👎"
BOOLEANS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_VERDICTS = BOOLEANS | dict.fromkeys(_RIGHT.split(), True) | dict.fromkeys(_WRONG.split(), False)
NO_ANSWER = ("n/a", "nan", "null", "-", "–", "?")
_BRACKETS = ("[]", "{}")
# Three zeros may be thousands.
_ZERO_FRACTION = re.compile(r"(-?\d+)[.,](?:00?|0{4,})|(0)[.,]000")


def word(cell: str) -> str:
    """Equal for two spellings of a word, such as `Closed` and `closed`, or `0` and `0.0`."""
    text = fold(cell).removesuffix("\ufe0f")
    whole = _ZERO_FRACTION.fullmatch(text)
    return whole[1] or whole[2] if whole else text


def one_of(listed: list[str]) -> Callable[[str], bool]:
    """A test for the listed words. Spreadsheets translate booleans, so `true` stands for all its forms."""
    words = {word(sheet_text(text)) for text in listed}
    if words <= BOOLEANS.keys():
        meant = {BOOLEANS[text] for text in words}
        words = {text for text, truth in BOOLEANS.items() if truth in meant}
    return lambda cell: word(cell) in words


def where_parser(listed: list[str]) -> Callable[[str], bool]:
    """Reads a cell as whether it is one of the words, or a list with one of them."""
    is_listed = one_of(listed)

    @cache
    def is_wanted(cell: str) -> bool:
        if is_listed(cell) or any(map(is_listed, items := items_of(cell))):
            return True
        if any(map(is_nested, items)):
            raise Unreadable(NESTED)
        return False

    return is_wanted


def parse_boolean(cell: str) -> bool:
    if (truth := BOOLEANS.get(word(cell))) is None:
        raise Unreadable("is not true or false")
    return truth


def label_parser(right_words: list[str] | None, wrong_words: list[str] | None) -> Callable[[str], tuple[bool, str]]:
    """Reads a cell as whether it says right, and the word that says so."""
    is_right, is_wrong = one_of(right_words or []), one_of(wrong_words or [])

    def usual_word(cell: str) -> tuple[bool, str]:
        if (verdict := _VERDICTS.get(word(cell))) is None:
            if is_nested(cell):
                raise Unreadable(NESTED)
            raise Unreadable("is not true or false; list the source's own words in `right` and `wrong`")
        return verdict, word(cell)

    def own_word(cell: str) -> tuple[bool, str]:
        right, wrong = is_right(cell), is_wrong(cell)
        if right != wrong:
            return right, word(cell)
        # Databases print a list of words without quotes. Against `right: ["[]"]`, any other list is an answer.
        if (is_nested(cell) or cell[0] + cell[-1] in _BRACKETS) and not is_right(cell[0] + cell[-1]):
            raise Unreadable(NESTED)
        if right_words and wrong_words:
            raise Unreadable("is not a word of exactly one of `right` and `wrong`")
        if word(cell) in NO_ANSWER or SHEET_ERROR.fullmatch(cell):
            raise Unreadable("holds an error or a placeholder for no answer")
        return not right_words, word(cell)

    return own_word if right_words or wrong_words else usual_word
