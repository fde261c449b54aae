"""The room that files take on a disk."""

import math
from collections.abc import Iterable

BLOCK = 4096  # of ext4, NTFS and APFS


def on_disk(sizes: Iterable[int]) -> int:
    """Returns the bytes that files of these sizes take, each in whole blocks."""
    return sum(math.ceil(size / BLOCK) * BLOCK for size in sizes)
