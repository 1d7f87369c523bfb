import os

# What points a process at an install: the developer's real one, or the test run's own.
INSTALL_SETTINGS = (
    "FLOWRANK_DATA",
    "DATABASE_URL",
    "DIRECT_DATABASE_URL",
    "REDIS_URL",
    "INDEX_REDIS_URL",
    "REGION",
    "REGIONS",
    "SECRET_KEY",
    "DJANGO_SETTINGS_MODULE",
)


def forget_real_install():
    """So that neither this process nor any that it starts can reach one."""
    for name in INSTALL_SETTINGS:
        os.environ.pop(name, None)


def user_environment(**variables):
    kept = {name: value for name, value in os.environ.items() if name not in INSTALL_SETTINGS}
    return kept | variables
