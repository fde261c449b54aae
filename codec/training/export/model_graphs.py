"""Every graph and table of an exported model, from its torch modules."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...bitstream.parser_layout import QUALITY_KNOTS, REACH, SKIPPED, TABLE_COUNT
from ...bitstream.tables import TOTAL_COUNT
from ...engine.graphs import Graph
from ...engine.model_file import HYPER_TABLES, TABLES
from ...engine.weights import Exported, Module
from ...networks.checkerboard import Checkerboard
from ...networks.compact import Analysis, Synthesis
from ...networks.compact.transforms import GatedBlock
from ...networks.config import HYPER_STRIDE, STRIDE
from ...networks.convolution import MapConv
from ...networks.network import Network
from ...networks.parser import RUNGS_BELOW, Parser
from ...networks.sources import KnownSource, Latents, RoundingSource
from .fitting import Coded
from .int8 import exact_int8, levels_of, nearly_int8
from .tracing import constant_name, traced

# The examples that are traced have these sizes. No two are equal, or the tracer would tie them together.
IMAGES, ROWS, COLUMNS = 2, 11, 17
# Of the symbols that would be skipped at a surprising position, about this share is not zero.
SURPRISES = 1 / 128
RAREST = 2**-16  # magnitudes that are together no likelier than this are escaped

Traced = tuple[str, tuple[Graph, dict[str, np.ndarray]]]


def exported(
    network: Network, parser: Parser, light: Synthesis | None, samples: Sequence[Coded], rough: bool
) -> Exported:
    """Exports modules that are on the CPU. The `samples` set the ranges of the 8-bit layers.

    If `rough`, the light synthesis takes the latent itself in 8 bits, so the samples must cover its range.
    Without samples, the transforms stay in floats.
    """
    graphs, constants = {}, _tables(parser)
    # A float layer's weights are in the file already.
    stored = {constant_name(values.half().numpy()): name for name, values in network.state_dict().items()}
    for name, (graph, used) in (
        *_parser_graphs(parser, network.config.hyper_channels),
        *_schedule_graphs(network),
        *_transform_graphs(network, light, samples, rough),
    ):
        nodes = [
            node._replace(inputs=[stored.get(each, each) for each in node.inputs]) for node in graph.nodes
        ]
        graphs[name] = graph._replace(nodes=nodes)
        constants |= {key: values for key, values in used.items() if key not in stored}
    return Exported(parser, light, graphs, constants)


def switched(synthesis: Synthesis, for_machines: bool) -> Synthesis:
    """Returns a copy of a synthesis that has only one of its decodings."""
    synthesis = deepcopy(synthesis)
    for block in synthesis.modules():
        if isinstance(block, GatedBlock) and block.switch_offset is not None:
            last = block.depthwise if isinstance(block.depthwise, MapConv) else block.expand
            assert last.bias is not None
            if for_machines:
                last.bias.data += block.switch_offset.data
            block.switch_offset = None
    return synthesis


@torch.no_grad()
def _tables(parser: Parser) -> dict[str, np.ndarray]:
    chances = deepcopy(parser.ladder).double()()
    chances[RUNGS_BELOW + SKIPPED] = chances[(1 - chances[:, 0]).div(SURPRISES).log().abs().argmin()]
    counts = np.zeros((TABLE_COUNT, 2 * REACH + 2), np.int32)
    for row, by_magnitude in zip(counts, chances[RUNGS_BELOW:].numpy(), strict=True):
        # A short table is quicker to search.
        reach = min(REACH, max(1, int((1 - by_magnitude.cumsum() > RAREST).sum())))
        # The codes are for 0, -1, 1, -2, 2, ... and last the escape.
        shares = np.append(np.repeat(by_magnitude[1 : reach + 1] / 2, 2), by_magnitude[reach + 1 :].sum())
        row[1 : len(shares) + 1] = (shares * (TOTAL_COUNT - 2 * len(shares))).round().clip(1)
        row[0] = TOTAL_COUNT - row.sum()
    numbers = (
        parser.hyper_table_numbers(torch.arange(101.0)).flatten(1).round().clamp(SKIPPED + 1, TABLE_COUNT - 1)
    )
    return {TABLES: counts, HYPER_TABLES: numbers.numpy().astype(np.uint8)}


def _maps(channels: int, dtype: torch.dtype = torch.float32, scale: float = 1) -> Tensor:
    rows, columns = (int(np.ceil(scale * length)) for length in (ROWS, COLUMNS))
    return torch.zeros(IMAGES, rows, columns, channels, dtype=dtype)


def _call(module: nn.Module, *inputs: Tensor) -> Any:
    return module(*inputs)


def _parser_graphs(parser: Parser, hyper_channels: int) -> Iterator[Traced]:
    integers, groups = exact_int8(parser), parser.config.groups
    side = _maps(hyper_channels + len(QUALITY_KNOTS), torch.uint8)
    yield "parser start", traced(integers.side, _call, {"side": side})
    for index, layers in enumerate(integers.passes):
        heard = {"heard": _maps(groups[(index - 1) // 2], torch.uint8)} if index else {}
        yield (
            f"parser pass {index}",
            traced(layers, _call, {"state": _maps(parser.config.width, torch.uint8)} | heard),
        )


class _OnRows(nn.Module):
    """Gives linear layers a plain matrix, since only then does ONNX Runtime fuse their biases and ReLUs."""

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x.flatten(0, -2)).unflatten(0, x.shape[:-1])


def _on_rows(module: Module) -> Module:
    """A copy, with its chains of linear layers and its 1×1 convolutions wrapped."""
    module = deepcopy(module)
    for name, part in list(module.named_modules()):
        is_chain = isinstance(part, nn.Sequential) and all(isinstance(x, nn.Linear | nn.ReLU) for x in part)
        if is_chain or (isinstance(part, MapConv) and part.kernel_size == (1, 1)):
            module.set_submodule(name, _OnRows(part))
    return module


def _rounding(network: Any, latent: Tensor, quality: Tensor, *indices: Tensor) -> tuple[Tensor, ...]:
    source, board = (
        RoundingSource(Latents(latent, network.hyper_analysis(latent, quality))),
        Checkerboard(*indices),
    )
    network.schedule(source, quality, board)
    return tuple(source.joined(board))


def _reconstruction(
    schedule: nn.Module, main: Tensor, hyper: Tensor, quality: Tensor, *indices: Tensor
) -> Tensor:
    return schedule(KnownSource(Latents(main.float(), hyper.float())), quality, Checkerboard(*indices))


def _schedule_graphs(network: Network) -> Iterator[Traced]:
    network, channels = _on_rows(network), network.config.latent_channels
    rest = {"quality": torch.zeros(IMAGES)} | Checkerboard.of(ROWS, COLUMNS, torch.device("cpu"))._asdict()
    yield "rounding", traced(network, _rounding, {"latent": _maps(channels)} | rest)
    hyper = _maps(network.config.hyper_channels, torch.int16, 1 / HYPER_STRIDE)
    symbols = {"main": _maps(channels, torch.int16), "hyper": hyper}
    yield "reconstruction", traced(network.schedule, _reconstruction, symbols | rest)


def _analysis(analysis: nn.Module, pixels: Tensor, quality: Tensor) -> Tensor:
    return analysis(pixels.float() * (1 / 255), quality)


def _synthesis(synthesis: nn.Module, latent: Tensor, quality: Tensor) -> Tensor:
    return levels_of(synthesis(latent, quality, None))


def _transform_graphs(
    network: Network, light: Synthesis | None, samples: Sequence[Coded], rough: bool
) -> Iterator[Traced]:
    quality = {"quality": torch.zeros(IMAGES)}
    assert isinstance(network.analysis, Analysis)
    pixels = {"pixels": _maps(3, torch.uint8, STRIDE)}
    if samples:
        analysis = nearly_int8(network.analysis, [(batch.pixels, batch.quality) for batch in samples])
        yield "analysis", traced(analysis, _analysis, pixels | quality)
    yield "float analysis", traced(_on_rows(network.analysis), _analysis, pixels | quality)
    assert isinstance(network.synthesis, Synthesis)
    decodings = {"full": switched(network.synthesis, for_machines=True)} | ({"light": light} if light else {})
    if network.config.two_decodings:
        decodings["people"] = switched(network.synthesis, for_machines=False)
    for name, synthesis in decodings.items():
        seen = [(batch.latent, batch.quality, None) for batch in samples]
        synthesis = nearly_int8(synthesis, seen, rough and name == "light") if seen else _on_rows(synthesis)
        latent = {"latent": _maps(network.config.latent_channels)}
        yield f"{name} synthesis", traced(synthesis, _synthesis, latent | quality)
