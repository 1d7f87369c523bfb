from django import template

from boards.pages import formats
from foundation.http import shapes

register = template.Library()
register.filter(formats.score)
register.filter(formats.tiebreaks)


@register.filter
def as_json(value: object) -> str:
    return "" if value is None else shapes.encode(value).decode()
