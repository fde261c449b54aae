"""The codecs of a sweep: as they are asked for, and loaded."""

import shlex
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, field_validator, model_validator

from ...codec.encoder.settings import ONE_RATE
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ...common.toml_settings import checked
from ..codecs import CodecError, ImageCodec, load_codec
from ..codecs.by_name import Downscaled, is_users
from ..codecs.users import Commands, UsersCodec, from_object
from ..results.curves import BEST, SCALES, UNCOMPRESSED
from .judging import Contender

FileName = Annotated[str, Field(pattern=r'^[^./\\:*?"<>|][^/\\:*?"<>|]*$')]
Suffix = Annotated[str, Field(pattern=r"^\.\w+$")]


class CodecPlan(BaseModel, extra="forbid"):
    """One entry of a sweep's `codecs`: a name, an object, or else the command lines `encode` and `decode`."""

    codec: Any = None
    name: FileName | None = None
    qualities: Annotated[list[int | FiniteFloat], Field(min_length=1)] | None = None
    encode: list[str] = []
    decode: list[str] = []
    suffix: Suffix = ".bin"
    pictures: Suffix = ".png"

    @field_validator("encode", "decode", mode="before")
    @classmethod
    def _split(cls, line: object) -> object:
        return shlex.split(line) if isinstance(line, str) else line

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.codec is None and not (self.name and self.encode and self.decode and self.qualities):
            raise ValueError("give a codec, or else a name, encode, decode and qualities")
        if self.codec is not None and (self.encode or self.decode):
            raise ValueError("give a codec or command lines, not both")
        if not self.is_users and not set(self.qualities or ()) <= set(range(101)):
            raise ValueError("qualities are whole numbers from 0 to 100")
        return self

    @property
    def is_users(self) -> bool:
        return not isinstance(self.codec, str) or is_users(self.codec)

    @property
    def shares_threads(self) -> bool:
        """A user's object may hold one image's state between `compress` and `decompress`."""
        return self.codec is None or not (self.is_users or self.codec.startswith("compressai:"))


class Loader:
    """Loads each codec once. `failures` has those of the user's that do not work at all."""

    def __init__(self, device: str | None, precision: Precision, threads: int) -> None:
        self._machine = device, precision, threads
        self._loaded: dict[str, ImageCodec] = {}
        self.failures: dict[str, str] = {}

    def named(self, name: str) -> ImageCodec:
        if name not in self._loaded:
            self._loaded[name] = load_codec(name, *self._machine)
        return self._loaded[name]

    def contenders(self, plans: Sequence[CodecPlan]) -> list[Contender]:
        """Returns one for each plan, or one a scale for `CODEC@best`."""
        found = []
        for plan in plans:
            try:
                found += self._of(plan)
            except CodecError as error:
                name = plan.codec if isinstance(plan.codec, str) else type(plan.codec).__name__
                self.failures[plan.name or name] = f"on a test picture: {error}"
        names = [UNCOMPRESSED, *(one.name.lower() for one in found)]
        if len(set(names)) < len(names):
            raise ClipcodecError("two of the codecs have the same name")
        return found

    def _of(self, plan: CodecPlan) -> list[Contender]:
        scales: Sequence[float] = [1]
        if plan.codec is None:
            commands = Commands(plan.encode, plan.decode, plan.qualities or (), plan.suffix, plan.pictures)
            codec = UsersCodec(commands, str(plan.name), "")
        elif isinstance(plan.codec, str):
            codec = self.named(plan.codec.removesuffix(BEST))
            scales = SCALES if plan.codec.endswith(BEST) else scales
        else:
            codec = from_object(plan.codec)
        if plan.qualities and codec.one_rate:
            raise ClipcodecError(f"{plan.codec}: {ONE_RATE}")
        if plan.is_users:
            checked(CodecPlan, {"codec": codec, "name": plan.name or codec.name}, f"{codec.name}: ")
        name, qualities = plan.name or codec.name, sorted(set(plan.qualities or codec.qualities))
        return [
            Contender(name, codec, qualities)
            if scale == 1
            else Contender(f"{name}@{scale:g}", Downscaled(codec, scale), qualities)
            for scale in scales
        ]
