"""Choosing a device and a number format."""

import torch

from .errors import ClipcodecError, first_line
from .precision import Precision, check_precision


def choose_device(device: str | torch.device | None) -> torch.device:
    """Returns the named device, or else CUDA where there is one and the CPU where there is not."""
    try:
        return torch.empty(0, device=device or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ClipcodecError(f"cannot use the device '{device}': {first_line(error)}") from error


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """Returns the type to compute in. `auto` is bfloat16 only where the hardware has it.

    Emulated, bfloat16 is slower than float32.
    """
    check_precision(precision)
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = (
            device.type == "cpu"
            and torch.backends.mkldnn.enabled
            and torch.cpu._is_avx512_bf16_supported()
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """Returns a context that computes in `dtype`, whatever autocast the caller has on."""
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)
