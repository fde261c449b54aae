"""Closeness in pixels."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from ...metric.rivals.pixels import MSSSIM, PSNR, decibels
from ..datasets import Sample
from ..judges.judge import Runtime, as_batch
from ..results.curves import DECIBEL_TASKS
from ..statistics.set_scores import Evidence
from .task import Task

MEASURES = {"psnr": PSNR(), "ms-ssim": MSSSIM()}


def psnr(reference: Image.Image, decoded: Image.Image) -> float:
    """Returns the PSNR between two RGB images, in decibels."""
    return PSNR()(as_batch([reference]) / 255, as_batch([decoded]) / 255).item()


class Fidelity(Task[Tensor]):
    """Closeness to the original's pixels, in decibels: of the squared error, or of 1 − MS-SSIM."""

    takes_small = False

    def __init__(self, kind: str, runtime: Runtime) -> None:
        super().__init__(DECIBEL_TASKS[kind], "8-bit RGB, mean over images", labelled=False)
        self._measure, self._runtime = MEASURES[kind], runtime

    def predict(self, sample: Sample, images: Tensor) -> list[Tensor]:
        return list(images.to(self._runtime.device).split(1))

    def judge(self, prediction: Tensor, target: Tensor) -> dict[str, Evidence]:
        return self.judge_all([prediction], target)[0]

    def judge_all(self, predictions: Sequence[Tensor], target: Tensor) -> list[dict[str, Evidence]]:
        batches = self._runtime.split(torch.cat(list(predictions)), 2)
        errors = torch.cat([self._measure.distortion(target / 255, some / 255) for some in batches])
        return [{self.name: value} for value in decibels(errors).tolist()]
