"""The ready-made groups."""

from typing import Any

from django.apps import AppConfig
from django.apps.registry import Apps
from django.contrib.auth.models import Group, Permission

SEASON_MANAGERS = "Season managers"

GROUPS = {
    SEASON_MANAGERS: {
        "boards": [
            *("view_game", "add_game", "change_game"),
            *("view_apikey", "add_apikey", "change_apikey"),
            *("view_mode", "add_mode", "change_mode"),
            *("view_season", "add_season", "change_season"),
            "view_board",
            "view_auditentry",
        ],
        "scoring": ["view_event"],
    },
}


def grant_permissions(app_config: AppConfig, apps: Apps | None = None, **_: Any) -> None:
    """Runs for each app after `migrate`, once Django has made that app's permissions."""
    if apps is not None and not apps.is_installed("auth"):  # Its tables are not migrated yet.
        return
    for name, by_app in GROUPS.items():
        if codenames := by_app.get(app_config.label):
            group = Group.objects.get_or_create(name=name)[0]
            of_app = Permission.objects.filter(content_type__app_label=app_config.label)
            group.permissions.add(*of_app.filter(codename__in=codenames))
