"""What a TOML recipe may say. docs/reference/recipes.md explains each key."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, field_validator, model_validator

from ...checkpoints import find_recipe
from ...common.precision import Precision
from ...common.toml_settings import read_settings
from ...metric import MEASURES
from ..networks.config import STRIDE, NetworkConfig

Fraction = Annotated[float, Field(gt=0, le=1)]


class Term(BaseModel, extra="forbid"):
    """One distortion in a recipe's objective: one of ours by `name`, or any model to look `through`."""

    name: str | None = None
    through: str | None = None
    weight: PositiveFloat = 1.0
    images: PositiveInt | None = None
    zoom: float = Field(default=1.0, ge=0.25, le=8)

    @field_validator("name")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        known = ["mse", "ugicm", *(other for other in MEASURES if other != "psnr")]
        if name is not None and name not in known:
            raise ValueError(f"choose from {', '.join(known)}, or give a model as `through`")
        return name

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if bool(self.name) == bool(self.through):
            raise ValueError("give either name or through")
        return self


class Recipe(BaseModel, extra="forbid"):
    """All that decides a training run, apart from its photos."""

    start: str | None = None
    start_qualities: tuple[float, float] = (0, 100)
    network: NetworkConfig | None = None
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    seed: int = Field(0, ge=0)

    distortion: list[Term] = Field(min_length=1)
    lambdas: tuple[PositiveFloat, PositiveFloat] | tuple[PositiveFloat]
    target_bpp: tuple[PositiveFloat, PositiveFloat] | None = None

    crop: int = Field(128, gt=0, multiple_of=STRIDE)
    batch: PositiveInt = 16
    downscale: tuple[Fraction, Fraction] = (0.5, 1.0)
    drawings: float = Field(0.0, ge=0, le=1)
    pages: float = Field(0.0, ge=0, le=1)

    only: Literal["analysis", "synthesis", "synthesis.finish"] | None = None
    optimizer: Literal["soap", "adam"] = "soap"
    largest_gradient: PositiveFloat | None = None
    learning_rate: PositiveFloat = 1e-3
    warmup: Fraction = 0.02
    decay: Fraction = 0.7
    noise_until: float = Field(0.0, ge=0, le=1)
    precision: Precision = "auto"
    compile: bool = False
    export: bool = True

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("give either steps or minutes")
        if self.one_rate and self.target_bpp:
            raise ValueError("target_bpp needs two lambdas")
        return self

    @property
    def one_rate(self) -> bool:
        return len(self.lambdas) == 1

    @property
    def two_decodings(self) -> bool:
        return any(term.name == "ugicm" for term in self.distortion)

    def through(self, model: str) -> Self:
        """Returns this recipe with one model in place of every term but the squared error."""
        pixels = [term for term in self.distortion if term.name == "mse"]
        weight = sum(term.weight for term in self.distortion if term not in pixels)
        return self.model_copy(update={"distortion": [Term(through=model, weight=weight or 1), *pixels]})

    def progress(self, step: int, seconds: float) -> float:
        """Returns the share of the budget that is spent, from 0 to 1."""
        if self.steps:
            return step / self.steps
        assert self.minutes
        return seconds / 60 / self.minutes

    def learning_rate_at(self, progress: float) -> float:
        """Returns the rate at this share of the budget: it rises, holds, and falls to zero."""
        rising, falling = 0.05 + progress / self.warmup, (1 - progress) / self.decay
        return self.learning_rate * min(rising, 1, falling)


def load_recipe(name_or_path: str | Path, **overrides: str | float | None) -> Recipe:
    """Reads a shipped recipe or a file. `overrides` that are not None replace its keys."""
    path = find_recipe(name_or_path)
    given = {key: value for key, value in overrides.items() if value is not None}
    if given.keys() & {"steps", "minutes"}:
        given = {"steps": None, "minutes": None} | given
    if "start" in given:
        given = {"network": None, "start_qualities": (0, 100)} | given
    return read_settings(Recipe, path, given)
