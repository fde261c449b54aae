"""A sweep, as a TOML file or the command line describes it. docs/reference/evaluation.md has its keys."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import torch
from joblib import cpu_count
from pydantic import BaseModel, Field, field_validator

from ...checkpoints import DEFAULT_MODEL
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ...common.processes import usable_cores
from ...common.toml_settings import checked
from ..datasets import Dataset, image_folder, open_dataset
from ..judges.classifiers import load_classifier
from ..judges.detectors import load_detector
from ..judges.judge import Runtime
from ..judges.ocr import TextReader
from ..judges.segmenters import load_segmenter
from ..judges.vlm import VisionLanguageModel
from ..report.options import ReportOptions
from ..tasks.answering import Answering
from ..tasks.classification import Classification
from ..tasks.detection import Detection
from ..tasks.fidelity import Fidelity
from ..tasks.reading import Reading
from ..tasks.segmentation import Segmentation
from ..tasks.task import Task
from ..tasks.users_function import UsersFunction
from .codec_plans import CodecPlan, FileName, Loader
from .measuring import ORIGINALS, sweep, tell
from .searching import AVIF_QUALITIES, OUR_QUALITIES, Search, usual_size

DEFAULT_CODECS = (DEFAULT_MODEL, "avif", "avif-ssim", "webp", "jpeg")
DEFAULT_JUDGE = "resnet50.a1_in1k"
JUDGES = ("classifier", "detector", "segmenter", "vlm", "ocr", "callable")
# Above this area, curves at full size would take hours, so they are drawn only for codecs that are named.
LARGE_PHOTO = 1_000_000
# More would wait for each other's Python.
MOST_WORKERS = 4


class SetPlan(BaseModel, extra="forbid"):
    """One `[sets.NAME]` table: some images, their labels, and their judges by kind."""

    images: Path
    labels: Path | Literal[False] | None = None
    classes: dict[str, str] = {}
    classifier: list[str] = []
    detector: list[str] = []
    segmenter: list[str] = []
    vlm: list[str] = []
    ocr: list[Literal["rapidocr"]] = []
    callable: list[str] = []
    fidelity: list[Literal["psnr", "ms-ssim"]] = ["psnr"]

    @property
    def shares_threads(self) -> bool:
        """Whether several threads may call its judges at once. Tokenizers and ultralytics keep state."""
        return not (self.callable or self.vlm or self.ocr or any("yolo:" in name for name in self.detector))

    def dataset(self, root: Path) -> Dataset:
        """Opens the set. Its paths start at `root`."""
        if self.labels is False:
            return image_folder(root / self.images)
        judges = [kind for kind in JUDGES if getattr(self, kind)]
        return open_dataset(root / self.images, judges, root / self.labels if self.labels else None)

    def tasks(self, dataset: Dataset, runtime: Runtime) -> list[Task[Any]]:
        """Loads every judge, and returns a task for each."""
        judged: list[Task[Any]] = [
            *(
                Classification(load_classifier(name, runtime), dataset, self.classes)
                for name in self.classifier
            ),
            *(
                Detection(load_detector(name, runtime), dataset, runtime, self.classes)
                for name in self.detector
            ),
            *(Segmentation(load_segmenter(name, runtime), dataset, self.classes) for name in self.segmenter),
            *(Answering(VisionLanguageModel(name, runtime), dataset) for name in self.vlm),
            *(Reading(TextReader(), dataset) for _ in self.ocr),
        ]
        for task in judged:
            if dataset.labels not in ("none", "folders") and not task.labelled:
                task.notes.append(f"the labels do not suit {task.name}, so it is scored by agreement")
        functions = [UsersFunction(name, dataset) for name in self.callable]
        return [*judged, *functions, *(Fidelity(kind, runtime) for kind in self.fidelity)]


def one_set(images: Path, keys: dict[str, Any]) -> SetPlan:
    """Returns a set's plan, with the default judge if none is named. One name may stand for a list."""
    keys = {key: [x] if key in (*JUDGES, "fidelity") and isinstance(x, str) else x for key, x in keys.items()}
    default = {} if keys.keys() & JUDGES else {"classifier": [DEFAULT_JUDGE]}
    return checked(SetPlan, keys | default | {"images": images})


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
    """Returns how many images to work on at once. Small layers keep one core busier than they do two."""
    if runtime.device.type == "cpu":
        return min(usable_cores(), MOST_WORKERS)
    return max(1, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1)


@contextmanager
def sharing_cores(workers: int) -> Iterator[int]:
    """Gives each worker its share of torch's threads, and yields that number."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads := max(1, before // workers))
    try:
        yield threads
    finally:
        torch.set_num_threads(before)


def measure(
    codecs: Sequence[CodecPlan] | None,
    sets: dict[Path, SetPlan],
    root: Path = Path(),
    device: str | None = None,
    precision: Precision = "auto",
    workers: int | None = None,
    tolerance: float = ReportOptions().tolerance,
) -> dict[str, str]:
    """Measures each set into its folder, and returns why any codec failed, by its name.

    With no `codecs`, it takes the usual ones, and searches for the smallest files within the `tolerance`.
    """
    if not sets:
        raise ClipcodecError("the sweep has no [sets.NAME] table")
    runtime = Runtime.choose(device, precision)
    plans = codecs or [CodecPlan(codec=name) for name in DEFAULT_CODECS]
    if workers is None:
        is_safe = all(plan.shares_threads for plan in (*plans, *sets.values()))
        workers = default_workers(runtime) if is_safe else 1
    datasets = {folder: plan.dataset(root) for folder, plan in sets.items()}
    with sharing_cores(workers := max(1, workers)) as threads:
        loader = Loader(device, precision, threads)
        usual = [ORIGINALS, *loader.contenders(plans)]
        for folder, dataset in datasets.items():
            plan, contenders = sets[folder], usual
            has_judges = any(getattr(plan, kind) for kind in JUDGES)
            if not codecs and has_judges and not dataset.view and usual_size(dataset)[1] > LARGE_PHOTO:
                tell(
                    "these photos are large, so they are only searched for advice: "
                    "--codecs draws curves at full size"
                )
                contenders = [ORIGINALS]
                if "fidelity" not in plan.model_fields_set:
                    plan = plan.model_copy(update={"fidelity": []})
            with sweep(dataset, plan.tasks(dataset, runtime), folder, workers) as run:
                run.setting.folder = None if dataset.view else str(root / plan.images)
                if not codecs:
                    run.judging.remember()
                run.measure(contenders)
                run.write(contenders)
                if not codecs:
                    search = Search(run, tolerance)
                    run.write(search.run(loader.named(DEFAULT_MODEL), OUR_QUALITIES))
                    run.write(search.run(loader.named("avif"), AVIF_QUALITIES))
                loader.failures |= run.failures
    return loader.failures
