"""What the user says about a file, where the file cannot say it itself."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8"
    achieved_at: str | None = None
    time_zone: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    ignored_columns: list[str] = field(default_factory=list)
    renamed_columns: dict[str, str] = field(default_factory=dict)
