"""What ML-CLIPSim adds to the default model's objective: `python tests/ablation.py PHOTOS`.

Each photo's latent descends on the objective, with the term and without. That costs minutes, where two
trainings cost hours, but it shows what the term asks of an encoder alone.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from clipcodec.codec.encoder.effort import Refiner
from clipcodec.codec.encoder.guides import Helpers
from clipcodec.codec.engine.model_file import ModelFile
from clipcodec.codec.images.reading import images_under, read_image
from clipcodec.codec.training.distortions import build_distortion
from clipcodec.codec.training.recipe import load_recipe
from clipcodec.metric.measure import Normalise, cosine
from PIL import ImageOps

PHOTOS, SIDE, QUALITIES, STEPS, DRAWS = 32, 224, (15, 45), 4, 1000
JUDGES = "mobilenetv3_large_100.ra_in1k", "densenet121.ra_in1k", "deit_tiny_patch16_224.fb_in1k"
CPU = torch.device("cpu")


class RecipeGuide:
    """The terms of the `clipsim` recipe. Effort has a squared error of its own."""

    turns, windows = 1, staticmethod(Helpers.windows)

    def __init__(self, without):
        recipe = load_recipe("clipsim", compile=False)
        terms = [term for term in recipe.distortion if term.name not in ("mse", without)]
        self._terms = [(term.weight, build_distortion(term, recipe, CPU)) for term in terms]

    def look(self, turn, originals, rate):
        return lambda pictures: sum(weight * term(originals, pictures, None) for weight, term in self._terms)


class Coder(Refiner):
    def code(self, pixels, quality, guide, steps):
        """Returns the bits, and the picture with channels last."""
        torch.manual_seed(0)
        level = torch.tensor([float(quality)])
        latent = self._network.analysis(pixels / 255, level)
        self.refine(latent, pixels.numpy(), quality, guide, steps)
        decoded, source = self._decoded(latent, level, torch.Generator())
        return source.bits.item(), self._drawn(decoded, level).clamp(0, 1)


@torch.no_grad()
def measure(guide, steps, photos, judges):
    """Returns logarithms, as (photos, qualities, 1 + judges): of the bits and of the logits' moves."""
    coder = Coder(ModelFile("clipsim-3"), CPU, torch.float32)

    def moved(judge, pictures):
        normalise = Normalise(judge.pretrained_cfg["mean"], judge.pretrained_cfg["std"])
        logits = judge(normalise(pictures.movedim(-1, 1)))
        return 1 - cosine(*(logits - logits.mean(1, keepdim=True))).item()

    def point(pixels, quality):
        bits, picture = coder.code(pixels, quality, guide, steps)
        return [bits, *(moved(judge, torch.cat([pixels / 255, picture])) for judge in judges)]

    return np.log([[point(pixels, quality) for quality in QUALITIES] for pixels in photos])


def more_bits(tested, anchor):
    """In percent for each judge, at an equal distance, along the anchor's mean slope."""
    low, high = anchor.mean(0)
    slope, change = (high[0] - low[0]) / (high[1:] - low[1:]), (tested - anchor).mean((0, 1))
    return 100 * np.expm1(change[0] - slope * change[1:])


def show(name, tested, anchor):
    draws = np.random.default_rng(0).integers(len(anchor), size=(DRAWS, len(anchor)))
    interval = np.percentile([more_bits(tested[draw], anchor[draw]) for draw in draws], (2.5, 97.5), axis=0)
    cells = zip(more_bits(tested, anchor), *interval, strict=True)
    print(name, *("{:+.0f}% ({:+.0f} to {:+.0f})".format(*cell) for cell in cells), sep=" | ", flush=True)


if __name__ == "__main__":
    paths = images_under(Path(sys.argv[1]))
    chosen = paths[:: max(1, len(paths) // PHOTOS)][:PHOTOS]
    photos = [torch.tensor(np.asarray(ImageOps.fit(read_image(path), (SIDE, SIDE))))[None] for path in chosen]
    judges = [timm.create_model(name, pretrained=True).eval() for name in JUDGES]
    helpers, whole = RecipeGuide(without="clipsim"), RecipeGuide(without=None)
    plain, without = (measure(helpers, steps, photos, judges) for steps in (0, STEPS))
    print("Bits", *JUDGES, sep=" | ")
    show("Without ML-CLIPSim, against no descent", without, plain)
    show("With it, against without", measure(whole, STEPS, photos, judges), without)
