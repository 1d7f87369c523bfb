"""Unfold's settings. `settings.py` imports this, so it may name code but not import it."""

from django.templatetags.static import static

_INDIGO = {
    "50": "#eef2ff",
    "100": "#e0e7ff",
    "200": "#c7d2fe",
    "300": "#a5b4fc",
    "400": "#818cf8",
    "500": "#6366f1",
    "600": "#4f46e5",
    "700": "#4338ca",
    "800": "#3730a3",
    "900": "#312e81",
    "950": "#1e1b4b",
}

UNFOLD = {
    "SITE_TITLE": "FlowRank",
    "SITE_HEADER": "FlowRank",
    "SITE_SYMBOL": "leaderboard",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "href": lambda request: static("console/icon.svg")}],
    "COLORS": {"primary": _INDIGO},
    "STYLES": [
        lambda request: static("console/elements.css"),
        lambda request: static("console/screens.css"),
        lambda request: static("console/moderation.css"),
        lambda request: static("console/health.css"),
    ],
    "SCRIPTS": [
        lambda request: static("console/console.js"),
        lambda request: static("console/moderation.js"),
        lambda request: static("console/health.js"),
    ],
    "DASHBOARD_CALLBACK": "console.home.add_to_context",
    "SIDEBAR": {"navigation": "console.navigation.sidebar"},
}
