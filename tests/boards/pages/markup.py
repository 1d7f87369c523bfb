"""What a public page offers, read from its HTML."""

import re


def choices(html):
    return dict(re.findall(r'<li><a href="\./([^"]+)"[^>]*>([^<]*?) ?<', html))
