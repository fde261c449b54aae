"""Converting many files: where each output goes, and going on past a bad one."""

import io
import os
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from tqdm import tqdm

from ..checkpoints.errors import ClipcodecError
from .files import files_under, write_atomically


class Job(NamedTuple):
    source: Path
    target: Path


def plan(inputs: Sequence[Path], output: str | None, reads: Collection[str], writes: str) -> list[Job]:
    """Outputs lie beside their inputs, or mirror them under `output`. Clashes are caught before any work."""
    jobs: list[Job] = []
    for given in inputs:
        if not given.exists():
            raise ClipcodecError(f"{given}: no such file or folder")
        root, sources = (given, files_under(given, reads)) if given.is_dir() else (given.parent, [given])
        if not sources:
            raise ClipcodecError(f"{given}: nothing to convert in this folder")
        jobs += [
            Job(path, Path(output or root, path.relative_to(root)).with_suffix(writes)) for path in sources
        ]
    if output and Path(output).suffix and not output.endswith(("/", os.sep)) and not Path(output).is_dir():
        if len(inputs) == 1 and not inputs[0].is_dir():
            jobs = [Job(inputs[0], Path(output))]
        elif Path(output).suffix.lower() == writes:
            raise ClipcodecError(f"{output} is one file: give a folder for several inputs")
    return _without_clashes(jobs)


def _without_clashes(jobs: Sequence[Job]) -> list[Job]:
    sources = {job.source.resolve() for job in jobs}
    by_target: dict[Path, Job] = {}
    for job in jobs:
        target = job.target.resolve()
        if target in sources:
            raise ClipcodecError(f"{job.target} is an input, and is never overwritten")
        if (first := by_target.setdefault(target, job)).source.resolve() != job.source.resolve():
            raise ClipcodecError(f"{first.source} and {job.source} would both become {job.target}")
    return list(by_target.values())


def convert_all(jobs: Sequence[Job], convert: Callable[[Job], bytes], force: bool) -> bool:
    """Reports each failure in one line. Returns whether there was none."""
    done, read, written = 0, 0, 0
    for job in tqdm(jobs, unit="file", leave=False, delay=1, disable=None):
        try:
            if job.target.exists() and not force:
                raise ClipcodecError(f"{job.target} exists: pass --force to replace it")
            data = convert(job)
            write_atomically(job.target, data)
        except (ClipcodecError, OSError) as error:
            tqdm.write(f"clipcodec: {job.source}: {error}", sys.stderr)
        else:
            done, read, written = done + 1, read + job.source.stat().st_size, written + len(data)
    if done:
        what = jobs[0].target if len(jobs) == 1 else f"{done} of {len(jobs)} files"
        print(f"wrote {what}: {read:,} bytes became {written:,}")
    return done == len(jobs)


def image_file(image: Image.Image, target: Path) -> bytes:
    """The bytes of `image` in the format that the target's suffix names."""
    format_name = Image.registered_extensions().get(target.suffix.lower())
    if format_name not in Image.SAVE:
        raise ClipcodecError(f"cannot write {target.suffix} images: try .png")
    file = io.BytesIO()
    # PNG's default effort takes longer than decoding does, for files a tenth smaller.
    image.save(file, format_name, compress_level=1)
    return file.getvalue()
