"""What kind of storage a path is on."""

from pathlib import Path

import psutil

_MEMORY_FILESYSTEMS = ("tmpfs", "ramfs", "devtmpfs")


def is_in_memory(path: Path) -> bool:
    """Whether the path is on a filesystem in memory, such as tmpfs. It need not exist yet."""
    # Of two mounts at one place, the later hides the earlier.
    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    place = path.resolve()
    nearest = next((each for each in (place, *place.parents) if each in kinds), place)
    return kinds.get(nearest) in _MEMORY_FILESYSTEMS
