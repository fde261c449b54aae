"""Moving a classifier to ONNX Runtime, which is quicker than torch in float32 on a CPU."""

import io
import threading
import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ...codec.engine.sessions import quiet_onnxruntime

# Exporting takes as long as is saved on about this many images.
IMAGES_BEFORE = 48
LARGEST_GAP = 1e-3  # in logits
# The exporter has global state.
_EXPORTING = threading.Lock()


class QuickerInTime:
    """Gives a network's logits: by torch at first, and then by ONNX Runtime, if that gives the same."""

    def __init__(self, network: nn.Module) -> None:
        self._network, self._images, self._is_settled = network, 0, False
        self._run: Callable[[Tensor], Tensor] = network

    def __call__(self, pixels: Tensor) -> Tensor:
        self._images += len(pixels)
        if self._images >= IMAGES_BEFORE and not self._is_settled:
            with _EXPORTING:
                if not self._is_settled:
                    self._is_settled = True
                    self._run = _exported(self._network, pixels) or self._network
        return self._run(pixels)


def _exported(network: nn.Module, pixels: Tensor) -> Callable[[Tensor], Tensor] | None:
    runtime, file = quiet_onnxruntime(), io.BytesIO()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        # The newer exporter takes ten times as long.
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(network, (pixels[:1].contiguous(),), file, input_names=["pixels"], dynamo=False)  # pyright: ignore[reportArgumentType]
        session = runtime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])
    # Some networks have operators that ONNX lacks. Those stay on torch.
    except Exception:
        return None

    def run(images: Tensor) -> Tensor:
        rows = [session.run(None, {"pixels": one.contiguous().numpy()})[0] for one in images.split(1)]
        return torch.from_numpy(np.concatenate(rows))

    unseen = pixels[-1:].flip(-1)
    return run if torch.allclose(run(unseen), network(unseen), rtol=0, atol=LARGEST_GAP) else None
