"""Making a trained network into an exported model, which writes format 3 and runs without torch."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import torch

from ....common.devices import choose_dtype
from ....common.errors import ClipcodecError
from ....metric import MEASURES
from ...engine.model_file import ModelFile
from ...engine.weights import Module, light_of, light_synthesis, parser_of, save_model
from ...networks.compact import Synthesis
from ...networks.config import NetworkConfig, ParserConfig
from ...networks.network import Network
from ...networks.parser import Parser
from ..crops import Cropping, Crops
from .fitting import Coded, coded
from .light_fit import fit_light
from .model_graphs import exported, switched
from .parser_fit import fit_parser

# The parser needs wide crops, since it learns from a position's surroundings.
FOR_THE_PARSER = Cropping(crop=256, batch=8, downscale=(0.4, 1.0), drawings=0.03)
FOR_THE_LIGHT = Cropping(crop=128, batch=8, downscale=(0.55, 1.0), drawings=0.03)
FOR_THE_RANGES = Cropping(crop=128, batch=8, downscale=(0.4, 1.0), drawings=0.05)
PAGES_WITH_FONTS = 0.45
RANGE_BATCHES, MANY_PHOTOS = 32, 500


class Fits(NamedTuple):
    """How long each fit is, and the measures that the light synthesis learns through, beside the pixels.

    `in_floats` exports no 8-bit transforms and no light synthesis, whose errors would show at high rates.
    """

    parser_steps: int = 10_000
    light_steps: int = 4_000
    through: Sequence[str] = ()
    in_floats: bool = False

    @classmethod
    def after(cls, steps: int) -> "Fits":
        """Returns fits that are short beside a training run of so many steps."""
        longest = cls()
        return cls(min(4 * steps, longest.parser_steps), min(steps, longest.light_steps))


def export_model(
    trained: Network,
    backbones: Sequence[str],
    photos: Sequence[Path],
    path: Path,
    fits: Fits,
    device: torch.device,
    earlier: ModelFile | None = None,
    fonts: Sequence[Path] = (),
) -> None:
    """Fits a parser and a light synthesis, and writes the model. They start as those of `earlier`, if any."""
    config, dtype = trained.config, choose_dtype("auto", device)
    if config.full_size:
        raise ClipcodecError("a full-size network cannot be exported")
    if unknown := set(fits.through) - set(MEASURES):
        raise ClipcodecError(f"no measure '{unknown.pop()}': choose from {', '.join(MEASURES)}")
    torch.manual_seed(0)
    network = Network(config).requires_grad_(False)
    network.load_state_dict(trained.state_dict())
    assert isinstance(network.synthesis, Synthesis)
    parser, light = _starting_points(_as_stored(network), network.synthesis, earlier)

    def batches(cropping: Cropping, dtype: torch.dtype) -> Iterator[Coded]:
        return coded(network, Crops(photos, cropping, fonts=fonts), dtype)

    for module in (network, parser, light):
        module.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
    cropping = FOR_THE_PARSER._replace(pages=PAGES_WITH_FONTS if fonts else 0)
    fit_parser(parser, batches(cropping, dtype), fits.parser_steps, dtype)
    if fits.in_floats:
        save_model(
            network, path, backbones, exported(network.cpu(), _as_stored(parser), None, [], rough=False)
        )
        return
    fit_light(light, network.synthesis, batches(FOR_THE_LIGHT, dtype), fits.light_steps, fits.through, dtype)
    network.cpu()
    samples = list(islice(batches(FOR_THE_RANGES, torch.float32), RANGE_BATCHES))
    # Text and line art reach further than photos do, and a few photos might bring none along.
    drawings = Crops(photos[:1], FOR_THE_RANGES._replace(drawings=1, batch=16))
    samples.append(next(coded(network, drawings, torch.float32)))
    seen = [backbone for name in fits.through if (backbone := MEASURES[name].backbone)]
    shows_the_range = len(set(photos)) >= MANY_PHOTOS
    parts = exported(network, _as_stored(parser), _as_stored(light), samples, rough=shows_the_range)
    save_model(network, path, [*backbones, *seen], parts)


def _as_stored(module: Module) -> Module:
    """With the weights that the file will hold, so that the graphs and torch have the same ones."""
    return module.cpu().half().float()


def _starting_points(
    network: Network, full: Synthesis, earlier: ModelFile | None
) -> tuple[Parser, Synthesis]:
    config = network.config
    light = light_synthesis(config, _light_blocks(config))
    light.load_state_dict(switched(full, for_machines=True).state_dict(), strict=False)
    if earlier and earlier.parser and earlier.config == config:
        return parser_of(earlier), light_of(earlier) if earlier.light_blocks else light
    # The first slices hold most of the bits, and tell much of the rest.
    first = sum(config.slices[: len(config.slices) // 2])
    groups = tuple(count for count in (first, config.latent_channels - first) if count)
    return Parser(config, ParserConfig(groups)), light


def _light_blocks(config: NetworkConfig) -> tuple[int, ...]:
    """The blocks at 1/8 scale do the most for their cost, so three quarters of those stay."""
    *finer, coarsest = config.synthesis_blocks
    return *[0] * len(finer[:-1]), *((3 * count + 1) // 4 for count in finer[-1:]), min(coarsest, 1)
