"""The two ways in which starting an install ends early."""


class StartError(Exception):
    """The install cannot start. The message says what was wrong and what to do."""


class StopRequested(Exception):
    """The user asked the install to stop."""
