"""Choosing what runs a model, and where. torch is imported only once something needs it."""

from functools import cached_property
from typing import TYPE_CHECKING

from ...common.errors import ClipcodecError
from ...common.extras import require
from ...common.precision import Precision, check_precision
from .model_file import ModelFile
from .onnx_runtime import OnnxRuntime
from .parsed_streams import OnnxParser, ParsedStreams
from .sessions import Sessions
from .tiled_network import TiledNetwork

if TYPE_CHECKING:
    import torch


class Placement:
    """A user's choice of device, precision and threads."""

    def __init__(
        self, device: "str | torch.device | None", precision: Precision, threads: int | None
    ) -> None:
        check_precision(precision)
        if threads is not None and not (isinstance(threads, int) and threads > 0):
            raise ClipcodecError(f"threads is a whole number above 0, not {threads!r}")
        self._asked, self._precision, self.threads = device, precision, threads
        self._asks_for_torch = str(device) not in ("None", "cpu") or precision != "auto"
        if self._asks_for_torch:
            require("torch", "choosing a device or a precision")

    @cached_property
    def device(self) -> "torch.device":
        """Where torch's share of the work runs."""
        from ...common.devices import choose_device

        return choose_device(self._asked)

    @cached_property
    def dtype(self) -> "torch.dtype":
        """What torch's transforms compute in."""
        from ...common.devices import choose_dtype

        return choose_dtype(self._precision, self.device)  # pyright: ignore[reportArgumentType]

    def on_torch(self, model: ModelFile, for_tensors: bool = False) -> bool:
        """Tells whether torch is to run the model. `for_tensors` says that its pictures go to the device."""
        return not model.parser or self._asks_for_torch or (for_tensors and self.device.type != "cpu")

    def network(self, model: ModelFile, on_torch: bool) -> TiledNetwork:
        """Builds the model's network, on one runtime or the other."""
        sessions = Sessions(model, self.threads)
        if not on_torch:
            runtime = OnnxRuntime(model, sessions)
            return TiledNetwork(model.config, runtime, ParsedStreams(runtime, OnnxParser(model, sessions)))
        require("torch", f"the model {model.path.name.removesuffix('.safetensors')}")
        from .scheduled_streams import ScheduledStreams
        from .torch_runtime import TorchRuntime

        runtime = TorchRuntime(model, self.device, self.dtype)
        if model.parser:
            return TiledNetwork(model.config, runtime, ParsedStreams(runtime, OnnxParser(model, sessions)))
        return TiledNetwork(model.config, runtime, ScheduledStreams(runtime, model.config.latent_channels))
