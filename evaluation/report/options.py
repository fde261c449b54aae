"""What a report may be asked for."""

from pathlib import Path

from pydantic import BaseModel, Field, PositiveFloat


class ReportOptions(BaseModel, extra="forbid"):
    anchor: list[str] = Field(default=["avif"], min_length=1)
    bpp: tuple[PositiveFloat, PositiveFloat] | None = None
    tolerance: float = Field(default=5, ge=0)
    average: list[str] = []
    curves: list[Path] = []
    note: str = ""
