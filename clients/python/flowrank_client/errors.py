class FlowRankError(Exception):
    """A refusal, with the API's status and code; or no usable answer, with the status 0.

    `outcome` is "unknown" if the request may have taken effect, and None if it did not.
    """

    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        retry_after_seconds: float = 0,
        outcome: str | None = None,
    ) -> None:
        super().__init__(status, code, detail, retry_after_seconds, outcome)
        self.status = status
        self.code = code
        self.detail = detail
        self.retry_after_seconds = retry_after_seconds
        # Without FlowRank's own answer, nobody can say what became of the request.
        is_unanswered = status == 0 or (code == "http_error" and status >= 500)
        self.outcome = "unknown" if is_unanswered else outcome

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"

    @property
    def retryable(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (0, 408, 429) or self.status >= 500
