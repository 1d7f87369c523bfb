"""Running a `flowrank` command in this process."""

from io import StringIO

from django.core.management import CommandError, call_command


def flowrank(*arguments):
    """The exit status, and all that was printed."""
    output = StringIO()
    try:
        call_command(*arguments, stdout=output, stderr=output)
    except CommandError as error:
        return error.returncode, f"{output.getvalue()}{error}"
    return 0, output.getvalue()


def printed_by(*arguments):
    """Its standard output. A refusal raises `CommandError`."""
    output = StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def new_key(game_id, *options):
    return printed_by("keys", "create", game_id, *options).strip()
