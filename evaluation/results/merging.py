"""Adding a run's curve to a results folder, and keeping what other runs measured there."""

from pathlib import Path

from ...common.errors import ClipcodecError
from ..cache import content_key
from .curves import Curve, Setting, curve_path, read_curve, read_curves, write_curve


def check_has_room(folder: Path, setting: Setting) -> None:
    """Raises an error if the folder holds results for other images."""
    if (earlier := next(read_curves(folder), None)) and not earlier.setting.has_images_of(setting):
        raise ClipcodecError(f"{folder} holds results for other images: choose another output folder")


def add_curve(curve: Curve, folder: Path) -> str | None:
    """Merges a curve into the folder, whose lock the caller holds.

    Returns the new name of an earlier curve, if one had to make way.
    """
    path = curve_path(folder, curve.codec)
    earlier = read_curve(path) if path.exists() else None
    if earlier is None or earlier.codec_version == curve.codec_version:
        if (merged := _merged(curve, earlier)) != earlier:
            write_curve(merged, folder)
        return None
    # Another model or library now has this name, so the two are different curves.
    name = f"{curve.codec} ({content_key(earlier.codec_version)[:6]})"
    add_curve(earlier.model_copy(update={"codec": name}), folder)
    write_curve(curve, folder)
    return name


def _merged(new: Curve, earlier: Curve | None) -> Curve:
    """All the qualities and scores of both. A judge or labels that changed keep only the new scores."""
    if earlier is None:
        return new
    tasks = earlier.setting.tasks | new.setting.tasks
    points = {}
    for point in earlier.points:
        values = {
            task: some for task, some in point.values.items() if tasks[task] == earlier.setting.tasks[task]
        }
        points[point.quality] = point.model_copy(update={"values": values})
    for point in new.points:
        kept = points[point.quality].values if point.quality in points else {}
        points[point.quality] = point.model_copy(update={"values": kept | point.values})
    setting = new.setting.model_copy(update={"tasks": tasks})
    return new.model_copy(update={"setting": setting, "points": [points[key] for key in sorted(points)]})
