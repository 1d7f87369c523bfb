"""Takes secrets out of text that is about to be logged: by their form, and by their value."""

import functools
import re
from contextlib import suppress
from urllib.parse import unquote

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

HIDDEN = "[hidden]"
# A shorter value would be found inside ordinary words. In a URL it is hidden by its place.
MIN_SECRET_LENGTH = 8

# In each pattern, the secret is whatever follows the first group.
_FORMS = [
    re.compile(pattern)
    for pattern in (
        r"(frk_[0-9a-f]{12})[0-9a-f]+",  # What is left is the key's ID, as the console shows it.
        r"(whsec_)[\w+/=%-]+",
        r"()eyJ[\w-]{8,}(?:(?:\.|%2[Ee])[\w-]*){0,2}",
        r"(://[^\s/:@]{0,200}:)[^\s]{1,500}(?=@)",
        r"(?i)((?:token|password|secret)(?:=|%3D))(?:'[^']*'|[^\s&\"']+)",
        r"(?i)((?:token|password|secret)[\"']: b?[\"'])[^\"']+",
        r"(\b(?:Bearer|bearer|Basic) )[\w.~+/=-]{16,}",
    )
]


def redact(text: str) -> str:
    for secret in _own_secrets():
        text = text.replace(secret, HIDDEN)
    for form in _FORMS:
        text = form.sub(rf"\g<1>{HIDDEN}", text)
    return text


@functools.cache
def _own_secrets() -> list[str]:
    found = {settings.METRICS_TOKEN}
    with suppress(ImproperlyConfigured):  # Django raises this if SECRET_KEY is empty.
        found.add(settings.SECRET_KEY)
    databases = (settings.DATABASE_URL, settings.DIRECT_DATABASE_URL)
    for url in (*databases, settings.REDIS_URL, settings.INDEX_REDIS_URL):
        if password := re.match(r"[\w+]+://[^/:@]*:(.+)@", url):
            found |= {password[1], unquote(password[1])}
    return sorted((each for each in found if len(each) >= MIN_SECRET_LENGTH), key=len, reverse=True)
