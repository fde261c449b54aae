"""Reading MLIC++'s published checkpoints. Their names for things appear here alone."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from torch import Tensor

from ...common.errors import ClipcodecError, some_of
from ..networks.config import NetworkConfig
from ..networks.full_size.blocks import LATENT, SLICE, WIDTH
from ..networks.full_size.contexts import CONTEXT, HIDDEN, WINDOW
from ..networks.network import Network
from .weights import save_model

WRAPPERS = ("state_dict", "lic_state")
IGNORED = re.compile(
    r"(.*\.)?(_quantized_cdf|_offset|_cdf_length|target|scale_table|scale_bound|bound|pedestal"
    r"|relative_position_index)"
)
FIRST_SYNTHESIS = "g_s.synthesis_transform.0.conv1.weight"

# A pattern in our names, and what it becomes in theirs. They are applied in order.
_RENAMINGS = r"""
^(synthesis.blocks.[135]).branch.0   \1.subpel_conv
^(synthesis.blocks.[135]).branch.2   \1.conv
^(synthesis.blocks.[135]).skip       \1.upsample
^(synthesis.blocks.[135]).energy     \1.igdn
branch.0                             conv1
branch.2                             conv2
energy                               gdn
^analysis.blocks                     g_a.analysis_transform
^synthesis.blocks                    g_s.synthesis_transform
^synthesis.to_pixels                 g_s.synthesis_transform.7
^hyper_analysis.layers               h_a.reduction
^schedule.hyper_synthesis.layers     h_s.increase
fourfold                             0
^schedule.prior                      entropy_bottleneck
median                               quantiles
^schedule.slices.(\d).(\w+)          \2.\1
^anchors                             anchor
^others                              nonanchor
(.*).scale_and_mean                  entropy_parameters_\1.fusion
(.*).residual                        lrp_\1.lrp_transform
^channel.(\d)                        channel_context.\1.fushion
^(inter|intra)                       global_\1_context
spread                               reprojection
^local(.\d).refine.0                 local\1.mlp.fc1
^local(.\d).refine.2                 local\1.mlp.fc2
refine                               mlp
^local                               local_context
first_norm                           norm1
last_norm                            norm2
\.project\.                          .qkv_proj.
position_bias                        relative_position_table
\.fuse\.                             .fusion.
\.mix\.                              .proj.
"""
_OLD_PRIOR_NAMES = {"_matrix": "matrices.", "_bias": "biases.", "_factor": "factors."}


def import_checkpoint(checkpoint: Path, output: Path, trained_through: Sequence[str] | None = None) -> int:
    """Writes a model file, and returns its variant.

    A checkpoint does not say what it was trained through. By default a 2023 one is taken to have seen CLIP.
    """
    network = published_network(read_tensors(checkpoint), str(checkpoint))
    variant = network.config.full_size or 0
    if trained_through is None:
        trained_through = ["clip"] if variant == 2023 else []
    save_model(network, output, trained_through)
    return variant


class _Inert:
    """Stands in for whatever class or function a pickle names."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def read_tensors(checkpoint: Path) -> dict[str, Tensor]:
    """Returns a PyTorch checkpoint's tensors by name, without running any code in it."""
    checkpoint.stat()
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(checkpoint)
        with torch.serialization.safe_globals([(_Inert, name) for name in named]):
            stored: Any = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except (UnpicklingError, RuntimeError, ValueError, EOFError, OSError) as error:
        raise ClipcodecError(
            f"{checkpoint} is cut short, is no PyTorch checkpoint, or cannot be read without running its code"
        ) from error
    if isinstance(stored, Mapping):
        stored = next((stored[key] for key in WRAPPERS if key in stored), stored)
    entries = stored.items() if isinstance(stored, Mapping) else ()
    return {_newest_spelling(str(name)): tensor for name, tensor in entries if isinstance(tensor, Tensor)}


def _newest_spelling(name: str) -> str:
    old = rf"(?<=\.)({'|'.join(_OLD_PRIOR_NAMES)})(?=\d$)"
    return re.sub(old, lambda match: _OLD_PRIOR_NAMES[match[0]], name.removeprefix("module."))


def published_network(tensors: Mapping[str, Tensor], origin: str) -> Network:
    """Builds a full-size network from a published checkpoint's tensors. `origin` names them in errors."""
    if FIRST_SYNTHESIS not in tensors:
        raise ClipcodecError(f"{origin} is not a whole MLIC++ checkpoint: it lacks {FIRST_SYNTHESIS}")
    network = Network(
        NetworkConfig(full_size=2023 if tensors[FIRST_SYNTHESIS].shape[:1] == (WIDTH,) else 2024)
    )
    targets = network.state_dict()
    ours = {_their_name(name): name for name in targets if not name.endswith("counts")}
    if missing := [name for name in ours if name not in tensors]:
        raise ClipcodecError(f"{origin} is not a whole MLIC++ checkpoint: it lacks {some_of(missing)}")
    if unknown := [name for name in tensors if name not in ours and not IGNORED.fullmatch(name)]:
        raise ClipcodecError(f"{origin} holds {unknown[0]}, which is no part of MLIC++")
    for name, our_name in ours.items():
        target = targets[our_name]
        if (shape := tuple(tensors[name].shape)) != (wanted := _their_shape(name, tuple(target.shape))):
            raise ClipcodecError(f"{origin}: {name} has the shape {shape}, not {wanted}")
        if not tensors[name].isfinite().all():
            raise ClipcodecError(f"{origin}: {name} holds values that are not numbers")
        target.copy_(_rearranged(our_name, tensors[name].detach()).reshape(target.shape))
    return network


def _their_name(name: str) -> str:
    for line in _RENAMINGS.strip().splitlines():
        ours, theirs = line.split()
        name = re.sub(ours, theirs, name)
    return name


def _their_shape(name: str, ours: tuple[int, ...]) -> tuple[int, ...]:
    if name.endswith("quantiles"):
        return WIDTH, 1, 3
    if name.endswith("fusion.weight"):
        return CONTEXT, SLICE, WINDOW, WINDOW
    is_convolution = len(ours) == 2 and name.startswith(("global", "entropy_parameters"))
    return (*ours, 1, 1) if is_convolution else ours


def _rearranged(our_name: str, tensor: Tensor) -> Tensor:
    """Our maps keep channels last, and our schedule lists the contexts in its own order."""
    if our_name.endswith("median"):
        return tensor[:, 0, 1]
    if our_name.endswith("fuse.weight"):
        return tensor.movedim(1, -1)
    if "fourfold" in our_name:
        return tensor.unflatten(0, (-1, 4)).transpose(0, 1)
    if our_name.endswith("scale_and_mean.0.weight"):
        of_earlier = 0 if "slices.0" in our_name else CONTEXT + HIDDEN
        sizes = [tensor.shape[1] - of_earlier - 2 * LATENT, of_earlier, 2 * LATENT]
        return torch.cat(tensor.split(sizes, dim=1)[::-1], dim=1)
    return tensor
