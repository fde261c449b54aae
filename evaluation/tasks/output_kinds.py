"""What a user's function returned, as one of the kinds that can be scored."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...common.errors import ClipcodecError
from ..judges.found_objects import Detections


class Output(NamedTuple):
    """A function's output and its kind. `value` is a copy, since a function may fill one array again."""

    kind: Literal["nothing", "text", "a decision", "detections", "a class map", "numbers", "classes"]
    value: Any


def output_of(function: Callable[[Image.Image], Any], image: Image.Image, who: str) -> Output:
    """Calls a user's function on a copy of the image. An error starts with `who`."""
    with torch.no_grad():
        returned = function(image.copy())
    try:
        return as_output(returned)
    except ValueError as error:
        raise ClipcodecError(f"{who}: {error}") from error


def cosine_of(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the cosine of two arrays of any scale. Two of zeros are alike."""
    if not (first.any() and second.any()):
        return float(first.any() == second.any())
    first, second = (values.ravel() / np.abs(values).max() for values in (first, second))
    return float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))


def as_output(returned: Any) -> Output:
    """Sorts an output into its kind. If no score would be sound, a ValueError says what to return."""
    if returned is None:
        return Output("nothing", None)
    if isinstance(returned, str):
        return Output("text", str(returned))
    if isinstance(returned, Mapping) and {"boxes", "scores", "labels"} <= returned.keys():
        return Output("detections", _detections(returned))
    if isinstance(returned, Tensor):
        returned = (returned.float() if returned.is_floating_point() else returned).detach().cpu().numpy()
    if isinstance(returned, np.ndarray):
        if returned.dtype.kind == "f" and returned.size > 1:
            return Output("numbers", _finite(returned))
        if returned.dtype.kind in "biu" and returned.squeeze().ndim == 2:
            if returned.min(initial=0) < -1:
                raise ValueError("a class map holds indices from 0, and -1 for pixels to ignore")
            return Output("a class map", returned.astype(int))
    decision = plain(returned)
    if _holds_floats(decision):
        what = f"a dict of {', '.join(decision)}" if isinstance(decision, dict) else f"{decision!r:.40}"
        raise ValueError(
            f"it returns {what}, whose floats will never be equal: return a decision, a text, "
            "an array of several numbers, or a dict of boxes, scores and labels"
        )
    return Output("a decision", decision)


def plain(value: Any) -> Any:
    """Returns a copy that JSON can hold."""
    if hasattr(value, "tolist"):
        return plain(value.tolist()) if getattr(value, "dtype", None) == np.dtype(object) else value.tolist()
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if isinstance(value, Mapping):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, Enum | bytes):
        return repr(value)
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "__dataclass_fields__"):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    raise ValueError(f"it returns a {type(value).__name__}: return the array, text or decision that it holds")


def _detections(found: Mapping[str, Any]) -> Detections:
    boxes, scores = _finite(plain(found["boxes"])).reshape(-1, 4), _finite(plain(found["scores"])).ravel()
    labels = [str(label).strip().lower() for label in plain(found["labels"])]
    if not len(boxes) == len(scores) == len(labels):
        raise ValueError(f"it returns {len(boxes)} boxes, {len(scores)} scores and {len(labels)} labels")
    return Detections(boxes, scores, labels)


def _finite(numbers: Any) -> np.ndarray:
    copy = np.array(numbers, float)
    if not np.isfinite(copy).all():
        raise ValueError("it returns NaN or infinity")
    return copy


def _holds_floats(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_holds_floats, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float)
