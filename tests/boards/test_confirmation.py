import pytest

from boards import confirmation

SHOWN = {"the tiers": {"gold": 9, "silver": 3}, "the winners": ["ava", "ben"], "the cases": {1, 2}}


def test_the_order_of_a_dict_or_a_set_is_no_change():
    reordered = SHOWN | {"the tiers": {"silver": 3, "gold": 9}, "the cases": {2, 1}}
    confirmation.check(confirmation.token(SHOWN), reordered)


def test_a_refusal_names_only_the_facts_that_changed():
    with pytest.raises(confirmation.Outdated, match="shown: the winners\\. ") as refused:
        confirmation.check(confirmation.token(SHOWN), SHOWN | {"the winners": ["ben", "ava"]})
    assert (refused.value.status, refused.value.code) == (409, "confirmation_outdated")


@pytest.mark.parametrize("confirmed", ["", "yes", confirmation.token({"the tiers": None})])
def test_a_token_of_something_else_confirms_nothing(confirmed):
    with pytest.raises(confirmation.Outdated):
        confirmation.check(confirmed, SHOWN)
