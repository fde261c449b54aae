"""What a report may be asked for."""

from collections.abc import Collection
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, PositiveFloat

# As an anchor: for each task, the AVIF tune that is strongest on it.
BEST_AVIF = "best-avif"


class Published(BaseModel, extra="forbid"):
    """Someone else's figure, shown beside a codec's BD-Rates on the tasks whose names start with `task`."""

    set: str
    task: str = ""
    codec: str
    figure: str

    def is_for(self, set_name: str, task: str, codec: str) -> bool:
        return (set_name, codec) == (self.set, self.codec) and task.startswith(self.task)


class ReportOptions(BaseModel, extra="forbid"):
    """The options of `clipcodec report`, and of a sweep's `[report]` table."""

    anchor: list[str] = Field(default=[BEST_AVIF], min_length=1)
    bpp: tuple[PositiveFloat, PositiveFloat] | None = None
    tolerance: float = Field(default=5, ge=0)
    average: list[str] = []
    curves: list[Path] = []
    published: list[Published] = []
    note: str = ""

    def without(self, failed: Collection[str]) -> Self:
        """Leaves out the codecs that have no curve, so that the others can still be reported."""
        anchor = [name for name in self.anchor if name not in failed] or [BEST_AVIF]
        published = [one for one in self.published if one.codec not in failed]
        return self.model_copy(update={"anchor": anchor, "published": published})
