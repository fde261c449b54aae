"""Fitting the linear head of `dinov2-voc`."""

from pathlib import Path

import torch
from safetensors.torch import save
from torch.nn import functional as F
from tqdm import tqdm

from ...common.atomic_writes import write_atomically
from ...common.errors import ClipcodecError
from ..datasets.class_names import VOC_CLASSES, class_name
from ..datasets.dataset import Dataset
from .judge import Runtime, as_batch
from .segmenters import DinoPatches, linear_head

EPOCHS, BATCH = 12, 2048


def fit_segmenter(dataset: Dataset, output: Path, runtime: Runtime) -> None:
    """Fits and writes a head: a logistic regression from each patch's features to its pixels' classes."""
    names = [class_name(name) for name in dataset.legend.names]
    if unknown := [name for name in names if name not in VOC_CLASSES]:
        raise ClipcodecError(f"the head predicts VOC's classes, and '{unknown[0]}' is not one")
    # The last entry is for ignored pixels, whose index is -1.
    in_voc_order = torch.tensor([*map(VOC_CLASSES.index, names), len(VOC_CLASSES)])
    backbone, features, shares = DinoPatches().to(runtime.device), [], []
    for sample in tqdm(dataset.samples, unit="image", disable=None):
        with runtime.inference():
            (patches,) = backbone(as_batch([dataset.image(sample)]).to(runtime.device))
        classes = in_voc_order[torch.from_numpy(dataset.legend.read(sample.target))]
        one_hot = F.one_hot(classes, len(VOC_CLASSES) + 1)[..., :-1]
        features.append(patches.flatten(0, 1).float().cpu())
        shares.append(F.adaptive_avg_pool2d(one_hot.permute(2, 0, 1).float(), patches.shape[:2]).flatten(1).T)
    inputs, targets = torch.cat(features), torch.cat(shares)

    torch.manual_seed(0)
    head = linear_head()
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.5)
    for epoch in range(EPOCHS):
        optimizer.param_groups[0]["lr"] = 2e-3 * (1 - epoch / EPOCHS)
        for some in torch.randperm(len(inputs)).split(BATCH):
            optimizer.zero_grad()
            F.cross_entropy(head(inputs[some]), targets[some]).backward()
            optimizer.step()
    write_atomically(output, save(head.state_dict()))
