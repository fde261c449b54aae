"""From pictures to files: choosing the network, the scale and the patches, and then coding."""

import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from ...checkpoints import DEFAULT_MODEL, FINE_MODEL, PRINT_FINDER, shipped_models, shipped_name
from ...common.errors import ClipcodecError
from ...common.extras import require
from ..bitstream.container import NO_QUALITY, Contents, pack
from ..bitstream.layout import Patch
from ..engine.batching import UNBATCHED, in_batches
from ..engine.models import Models
from ..engine.runtime import Maps
from ..images.patches import patch_of
from ..networks.config import STRIDE
from . import qualities
from .finding_print import NO_PRINT, Block, Finder, Print
from .pictures import Picture
from .rate_control import AIM, first_guess, search
from .settings import Settings

if TYPE_CHECKING:
    from .effort import Refiner
    from .guides import Guide

# One analysis serves qualities this near to its own about as well as theirs would.
NEARBY_QUALITIES = 12


class Draft(NamedTuple):
    """The pixels that a file's streams are to hold, and the rest of that file."""

    pixels: np.ndarray
    file: Contents

    @property
    def kind(self) -> tuple:
        """Drafts of one kind can be coded together."""
        return self.file.height, self.file.width, self.file.model, self.file.quality


class Encoder:
    """Writes the loaded model's files. The default model is helped by the fine one: see `qualities`."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._has_help = shipped_name(models.identity) == DEFAULT_MODEL
        self._guide: tuple[Any, Guide] | None = None
        self._refiners: dict[bytes, Refiner] = {}

    @property
    def description(self) -> str:
        """Names the weights that its files depend on."""
        loaded = self._models.loaded.digest.hex()
        return (
            f"{loaded} {self._fine.hex()} {zlib.crc32(PRINT_FINDER.read_bytes()):x}"
            if self._has_help
            else loaded
        )

    def guide(self, through: Any) -> "Guide":
        """Returns what effort looks through. Only the last one that was asked for stays loaded."""
        require("torch", "effort")
        from .guides import load_guide

        # Read once, since another thread may replace it with another model's.
        last = self._guide
        if last is None or last[0] != through:
            last = self._guide = through, load_guide(through, self._models.placement.device)
        return last[1]

    def _refiner(self, identity: bytes) -> "Refiner":
        from .effort import Refiner

        if identity not in self._refiners:
            placement = self._models.placement
            self._refiners[identity] = Refiner(self._models.find(identity), placement.device, placement.dtype)
        return self._refiners[identity]

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self._models.placement.threads)

    @cached_property
    def _fine(self) -> bytes:
        return bytes.fromhex(shipped_models()[FINE_MODEL])

    def files(self, pictures: Iterable[Picture | bytes], settings: Settings) -> list[bytes]:
        """Returns a file for each picture, and passes on those that are files already."""
        if settings.has_budget:
            return [self._within_budget(picture, settings) for picture in pictures]

        def draft(picture: Picture) -> Draft | bytes:
            quality = self._default(picture) if settings.quality is None else settings.quality
            return self._draft(picture, self.print_in(picture, settings), quality)

        def together(drafts: list[Any]) -> list[bytes]:
            if isinstance(drafts[0], bytes):
                return drafts
            return self._written(drafts, self._latent(drafts, settings))

        return in_batches(
            (one if isinstance(one, bytes) else draft(one) for one in pictures),
            lambda one: UNBATCHED if isinstance(one, bytes) else one.kind,
            together,
            self._models.network(self._models.identity).runtime.on_cpu,
        )

    def _default(self, picture: Picture) -> int:
        if self._has_help:
            return qualities.default_quality(picture.pixels[..., 0].size)
        return NO_QUALITY if self._models.loaded.config.one_rate else qualities.PLAIN_DEFAULT

    def print_in(self, picture: Picture, settings: Settings) -> Print:
        """Finds a picture's print, unless the picture says where that is."""
        if picture.found is not None:
            return picture.found
        return self._finder.find(picture.pixels) if self._has_help and settings.keep_print else NO_PRINT

    def _draft(self, picture: Picture, found: Print, quality: float) -> Draft | bytes:
        """A page needs no network, so its whole file is returned."""
        pixels, alpha, layout, _ = picture
        layout = layout._replace(patches=tuple(_patch(pixels, block, quality) for block in found.blocks))
        if found.is_page:
            return pack(Contents.of_page(pixels.shape[1], len(pixels), round(quality), alpha, layout))
        if layout.patches:
            pixels = _smoothed(pixels, layout.patches)
        route = qualities.route(quality) if self._has_help else qualities.Route(False, int(quality))
        canvas = pixels.shape[1], pixels.shape[0]
        width, height = (max(min(side, STRIDE), round(side * route.scale)) for side in canvas)
        if (width, height) != canvas:
            pixels = np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.LANCZOS))
            layout = layout._replace(canvas=canvas)
        model = self._fine if route.is_fine else self._models.identity
        parsed = bool(self._models.find(model).parser)
        return Draft(pixels, Contents(model, width, height, route.quality, [], alpha, parsed, layout=layout))

    def _latent(self, drafts: Sequence[Draft], settings: Settings) -> Maps:
        file = drafts[0].file
        pixels = np.stack([one.pixels for one in drafts]) if drafts[1:] else drafts[0].pixels[None]
        latent = self._models.network(file.model).analyse(pixels, [file.quality] * len(drafts))
        if settings.effort:
            guide = self.guide(settings.through)
            self._refiner(file.model).refine(latent, pixels, file.quality, guide, int(settings.effort))
        return latent

    def _written(self, drafts: Sequence[Draft], latent: Maps) -> list[bytes]:
        file = drafts[0].file
        written = self._models.network(file.model).write(latent, [file.quality] * len(drafts))
        return [
            pack(one.file._replace(streams=streams)) for one, streams in zip(drafts, written, strict=True)
        ]

    def _within_budget(self, picture: Picture | bytes, settings: Settings) -> bytes:
        most = settings.max_bytes
        if isinstance(picture, bytes):
            if most and len(picture) > most:
                raise ClipcodecError(
                    f"{most} bytes is too few: stored exactly, this image takes {len(picture)}. "
                    "To allow loss, pass --no-exact (exact=False)"
                )
            return picture
        # A rate lies in the middle of the sizes that the search accepts.
        budget = most or (settings.bpp or 0) * picture.pixels[..., 0].size / 8 / AIM
        found = self.print_in(picture, settings)
        data = self._searched(budget, picture, found, settings)
        if most and len(data) > most:
            advice = ". To give up its small print, pass --no-keep-print (keep_print=False)"
            raise ClipcodecError(
                f"{most} bytes is too few: the smallest file has {len(data)}{advice if found.blocks else ''}"
            )
        return data

    def _searched(self, budget: float, picture: Picture, found: Print, settings: Settings) -> bytes:
        rungs = qualities.RUNGS if self._has_help else range(101)
        analysed: tuple[Draft, Maps] | None = None

        def encode(rung: int) -> bytes:
            nonlocal analysed
            draft = self._draft(picture, found, rungs[rung])
            if isinstance(draft, bytes):
                return draft
            # The smallest file is the same however the search came to it.
            if not (analysed and rung and _can_share_a_latent(analysed[0], draft)):
                analysed = draft, self._latent([draft], settings)
            return self._written([draft], analysed[1])[0]

        guess = first_guess(budget, self._models.network(self._models.identity), picture.pixels)
        return search(budget, guess - 50 + rungs.index(50), encode, len(rungs))


def _patch(pixels: np.ndarray, block: Block, quality: float) -> Patch:
    (part,) = block.area.of(pixels[None], STRIDE)
    corner = STRIDE * block.area.left, STRIDE * block.area.top
    return patch_of(part, *corner, qualities.print_quality(quality, block.contrast))


def _can_share_a_latent(first: Draft, second: Draft) -> bool:
    is_alike = first.file.model == second.file.model and np.array_equal(first.pixels, second.pixels)
    return is_alike and abs(first.file.quality - second.file.quality) <= NEARBY_QUALITIES


def _smoothed(pixels: np.ndarray, patches: Sequence[Patch]) -> np.ndarray:
    """Blurs what the patches will cover, so that it is not paid for twice."""
    image = Image.fromarray(pixels)
    for left, top, width, height, *_ in patches:
        part = image.crop((left, top, left + width, top + height))
        image.paste(part.reduce(STRIDE).resize(part.size, Image.Resampling.BILINEAR), (left, top))
    return np.asarray(image)
