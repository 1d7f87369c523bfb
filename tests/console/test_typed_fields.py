from decimal import Decimal

import pytest
from django.forms import ValidationError

from boards.pages import formats
from boards.rules import validation
from boards.screen_kit.typed import TypedIdField, TypedScoreField


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("ava ", "ava"), ("\u00a0ava\t", "ava"), ("a b\u200b", "a b"), ("ben ", "ben "), (" ", "")],
)
def test_spaces_around_an_id_are_dropped_unless_something_has_that_id(typed, meant):
    assert TypedIdField({"ben", "ben "}.__contains__, required=False).clean(typed) == meant


@pytest.mark.parametrize("value", ["0", "1000", "-1234567.25", "83456.5", "90061001"])
@pytest.mark.parametrize(
    "shown",
    [
        {},
        {"prefix": "$", "suffix": " km"},
        {"style": "time", "unit": "milliseconds"},
        {"style": "time", "unit": "seconds"},
        {"style": "duration", "unit": "milliseconds"},
    ],
)
def test_a_score_is_read_back_as_pages_print_it_and_as_a_plain_number(value, shown):
    rules = validation.revise({}, {"policy": "highest", "decimals": 2, "display": {"score": shown}})
    field = TypedScoreField(lambda: rules.display.score)
    assert field.clean(formats.score(Decimal(value), rules)) == field.clean(value) == value


@pytest.mark.parametrize("typed", ["1,5", "1,00", "0,500", "1.000,5", "--1", "1:23", "9" * 5000])
def test_a_comma_that_does_not_part_thousands_is_refused(typed):
    with pytest.raises(ValidationError, match="such as 1,000"):
        TypedScoreField().clean(typed)
