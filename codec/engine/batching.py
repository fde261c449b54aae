"""Working on images of one size together."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from ...common.errors import ClipcodecError

# On a CPU, a batch helps only until it outgrows the cache.
PIXELS_ON_A_CPU, PIXELS_ON_A_GPU = 420_000, 16_000_000
# The kind of an item that has no pixels to code, such as an exact file.
UNBATCHED = (0, 0)

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_batches(
    items: Iterable[Item],
    kind: Callable[[Item], tuple],
    work: Callable[[list[Item]], list[Result]],
    on_cpu: bool,
) -> list[Result]:
    """Groups items by `kind`, which starts with a height and a width. The results keep the items' order."""
    groups: dict[tuple, dict[int, Item]] = {}
    results: dict[int, Result] = {}

    def finish(key: tuple) -> None:
        group = groups.pop(key)
        try:
            results.update(zip(group, work(list(group.values())), strict=True))
        except (MemoryError, RuntimeError) as error:
            # torch has no class of its own for a CPU's lack of memory.
            if isinstance(error, MemoryError) or "memory" in str(error):
                raise ClipcodecError(f"there is not enough memory for {key[1]}x{key[0]} pixels") from error
            raise

    most = PIXELS_ON_A_CPU if on_cpu else PIXELS_ON_A_GPU
    for index, item in enumerate(items):
        key = kind(item)
        height, width = key[:2]
        groups.setdefault(key, {})[index] = item
        if (len(groups[key]) + 1) * height * width > most:
            finish(key)
    for key in list(groups):
        finish(key)
    return [results[index] for index in range(len(results))]
