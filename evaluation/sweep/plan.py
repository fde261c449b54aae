"""A sweep, as a TOML file or the command line describes it. docs/reference/evaluation.md has its keys."""

import os
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from joblib import cpu_count
from pydantic import BaseModel, Field, NonNegativeInt, field_validator

from ...checkpoints import DEFAULT_MODEL
from ...codec.encoder.settings import ONE_RATE
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ..codecs import load_codec
from ..datasets import Dataset, image_folder, open_dataset
from ..judges.classifiers import load_classifier
from ..judges.detectors import load_detector
from ..judges.judge import Runtime
from ..judges.segmenters import load_segmenter
from ..judges.vlm import VisionLanguageModel
from ..report.options import ReportOptions
from ..tasks.answering import Answering
from ..tasks.classification import Classification
from ..tasks.detection import Detection
from ..tasks.fidelity import Fidelity
from ..tasks.segmentation import Segmentation
from ..tasks.task import Task
from ..tasks.users_function import UsersFunction
from .measuring import Contender, sweep

DEFAULT_CODECS = (DEFAULT_MODEL, "avif", "avif-ssim", "webp", "jpeg")
FileName = Annotated[str, Field(pattern=r'^[^./\\:*?"<>|][^/\\:*?"<>|]*$')]


class CodecPlan(BaseModel, extra="forbid"):
    """One entry of a sweep's `codecs`."""

    codec: str
    name: FileName | None = None
    qualities: Annotated[list[Annotated[int, Field(ge=0, le=100)]], Field(min_length=1)] | None = None


class SetPlan(BaseModel, extra="forbid"):
    """One `[sets.NAME]` table: some images, their labels, and their judges by kind."""

    images: Path
    labels: Path | Literal[False] | None = None
    classes: dict[str, str] = {}
    classifier: list[str] = []
    detector: list[str] = []
    segmenter: list[str] = []
    vlm: list[str] = []
    callable: list[str] = []
    fidelity: list[Literal["psnr", "ms-ssim"]] = ["psnr"]

    def dataset(self, root: Path) -> Dataset:
        """Opens the set. Its paths start at `root`."""
        if self.labels is False:
            return image_folder(root / self.images)
        judges = [kind for kind in ("detector", "segmenter", "vlm") if getattr(self, kind)]
        return open_dataset(root / self.images, judges, root / self.labels if self.labels else None)

    def tasks(self, dataset: Dataset, runtime: Runtime) -> list[Task[Any]]:
        """Loads every judge, and returns a task for each."""
        judged: list[Task[Any]] = [
            *(Classification(load_classifier(name, runtime), dataset) for name in self.classifier),
            *(
                Detection(load_detector(name, runtime), dataset, runtime, self.classes)
                for name in self.detector
            ),
            *(Segmentation(load_segmenter(name, runtime), dataset, self.classes) for name in self.segmenter),
            *(Answering(VisionLanguageModel(name, runtime), dataset) for name in self.vlm),
        ]
        for task in judged:
            if dataset.labels != "none" and not task.labelled:
                task.notes.append(f"the labels do not suit {task.name}, so it is scored by agreement")
        functions = [UsersFunction(name, dataset) for name in self.callable]
        return [*judged, *functions, *(Fidelity(kind, runtime) for kind in self.fidelity)]


class Plan(BaseModel, extra="forbid"):
    """A sweep's whole file."""

    codecs: list[CodecPlan] = Field(min_length=1)
    sets: dict[FileName, SetPlan] = {}
    report: ReportOptions = ReportOptions()

    @field_validator("codecs", mode="before")
    @classmethod
    def _names_are_codecs(cls, codecs: object) -> object:
        if not isinstance(codecs, list):
            return codecs
        return [{"codec": one} if isinstance(one, str) else one for one in codecs]


def default_workers(runtime: Runtime) -> int:
    """Returns how many processes should code: none beside judges on a CPU, and else the spare cores."""
    if runtime.device.type == "cpu":
        return 0
    return max(0, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1)


def evaluate(
    codecs: list[CodecPlan],
    sets: dict[Path, SetPlan],
    root: Path = Path(),
    device: str | None = None,
    precision: Precision = "auto",
    workers: NonNegativeInt | None = None,
) -> None:
    """Measures each set into its folder. Worker processes code on the CPU, while this one runs the judges."""
    if not sets:
        raise ClipcodecError("the sweep has no [sets.NAME] table")
    runtime = Runtime.choose(device, precision)
    if workers is None:
        workers = default_workers(runtime)
    datasets = {folder: plan.dataset(root) for folder, plan in sets.items()}
    load, contenders = cache(load_codec), []
    for plan in codecs:
        codec = load(plan.codec, "cpu" if workers else device, precision)
        if plan.qualities and codec.one_rate:
            raise ClipcodecError(f"{plan.codec}: {ONE_RATE}")
        contenders.append(
            Contender(plan.name or codec.name, codec, sorted(set(plan.qualities or codec.qualities)))
        )
    for folder, dataset in datasets.items():
        sweep(dataset, contenders, sets[folder].tasks(dataset, runtime), folder, workers)
