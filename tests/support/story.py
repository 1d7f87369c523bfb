"""The reference story: five players, two of whom tie."""

STORY = [
    ("ava", 9800, "10:00"),
    ("ben", 9500, "10:01"),
    ("chloe", 9500, "10:02"),
    ("dev", 9100, "10:03"),
    ("eli", 8700, "10:04"),
]


def at(clock):
    return f"2026-10-31T{clock}:00Z"
