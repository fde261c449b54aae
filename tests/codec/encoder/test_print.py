"""Small print stays what it was, and photos without any do not pay for that."""

import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.bitstream.container import pack, unpack
from clipcodec.codec.encoder.finding_print import _rectangles
from clipcodec.codec.engine.tiles import Area
from clipcodec.codec.training.pages import SIDE, random_page
from clipcodec.evaluation.tasks.fidelity import psnr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from skimage import data

FONT = str(Path(matplotlib.get_data_path(), "fonts/ttf/cmss10.ttf"))  # which nothing was trained on
legibility = runpy.run_path(str(Path(__file__).parents[2] / "legibility.py"))


@pytest.fixture(scope="module")
def labelled():
    random = np.random.default_rng(0)
    label = legibility["prices"](random, FONT, 14, rows=4, columns=2)
    return legibility["placed"](label, legibility["photo"](random), random)


@pytest.mark.parametrize("quality", [0, 50])
def test_a_label_in_a_photo_gets_a_patch(codec, labelled, quality):
    kept, plain = (codec.compress(labelled.image, quality, keep_print=keep) for keep in (True, False))
    assert unpack(kept).layout.patches and not unpack(plain).layout.patches
    for box in map(tuple, labelled.boxes):
        errors = [psnr(labelled.image.crop(box), codec.decompress(file).crop(box)) for file in (kept, plain)]
        assert errors[0] > errors[1] + 4
    assert np.array_equal(codec.decompress_to_tensors([kept])[0].permute(1, 2, 0), codec.decompress(kept))


@pytest.mark.parametrize("size", [(300, 200), (2100, 2048)])
def test_a_page_keeps_its_transparency_and_meets_a_budget(codec, size):
    page = Image.new("RGBA", size, "white")
    page.paste(legibility["prices"](np.random.default_rng(0), FONT, 14).image)
    page.paste((255, 255, 255, 9), (290, 190, 300, 200))
    decoded = codec.decompress(file := codec.compress(page, 0, exact=False))
    assert not unpack(file).streams and decoded.getchannel("A") == page.getchannel("A")
    assert psnr(*(image.convert("RGB").crop((0, 0, 300, 200)) for image in (page, decoded))) > 28
    if size == (300, 200):
        assert len(file) < len(codec.compress(page, max_bytes=len(file) + 400)) <= len(file) + 400


def test_a_damaged_patch_is_a_clear_error(codec, labelled):
    file = unpack(codec.compress(labelled.image, 0))
    patch = file.layout.patches[0]
    for damaged in (
        patch._replace(avif=patch.avif[:-40]),
        patch._replace(avif=bytes(99)),
        patch._replace(width=8),
    ):
        with pytest.raises(ClipcodecError, match="damaged"):
            codec.decompress(pack(file._replace(layout=file.layout._replace(patches=[damaged]))))


def test_a_budget_never_gives_up_print_in_silence(codec, labelled):
    least = len(codec.compress(labelled.image, 0))
    with pytest.raises(ClipcodecError, match="--no-keep-print"):
        codec.compress(labelled.image, max_bytes=least - 50)
    assert 2.7 * least < len(codec.compress(labelled.image, max_bytes=3 * least)) <= 3 * least


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "coffee", "rocket", "grass", "gravel", "brick"])
def test_plain_photos_cost_no_more(codec, name):
    photo = getattr(data, name)()
    assert codec.compress(photo) == codec.compress(photo, keep_print=False)


@given(arrays(bool, st.tuples(st.just(1), st.integers(1, 24), st.integers(1, 24))))
def test_rectangles_cover_each_mark_once(marked):
    covered = np.zeros(marked.shape, int)
    for area in _rectangles(marked, Area(0, 0, *marked.shape[1:])):
        area.of(covered)[:] += 1
    assert covered.max() <= 1 and covered[marked].all()


def test_pages_are_seeded_and_mark_their_print(photo):
    def pages():
        random = np.random.default_rng(0)
        return [random_page(np.asarray(photo), [Path(FONT)], random) for _ in range(20)]

    assert all(np.array_equal(one.pixels, other.pixels) for one, other in zip(pages(), pages(), strict=True))
    assert all(page.pixels.shape == (SIDE, SIDE, 3) for page in pages())
    assert 0.05 < np.mean([page.printed for page in pages()]) < 0.6


@pytest.mark.slow
def test_the_finder_can_be_fitted(cli, photos):
    assert cli("fit-finder", "--data", photos, "--steps", 3, "-o", "finder.safetensors")[0] == 0
    assert Path("finder.safetensors").stat().st_size > 100_000


@pytest.mark.slow
def test_prices_and_codes_read_as_in_the_original(codec):
    ours = original = np.zeros(2, int)
    for _, scene in legibility["scenes"](FONT, np.random.default_rng(0)):
        ours = ours + legibility["right_and_wrong"](scene, codec.decompress(codec.compress(scene.image)))
        original = original + legibility["right_and_wrong"](scene, scene.image)
    assert ours[0] >= original[0] - 2 > 150 and ours[1] <= original[1] + 1


@pytest.mark.slow
def test_bar_codes_in_photos_survive_the_lowest_quality(codec):
    random, read = np.random.default_rng(7), np.zeros(2, int)
    for _ in range(60):
        code = legibility["code"](random, "Code128", random.uniform(1.7, 2.6))
        scene = legibility["placed"](code, legibility["photo"](random, (400, 304)), random)
        scene = legibility["worn"](scene, random, 0.4, 2, 0.2)
        read += legibility["right_and_wrong"](scene, codec.decompress(codec.compress(scene.image, 0)))
    assert read[0] >= 55 and read[1] == 0


@pytest.mark.parametrize("name", ["clean-11px", "clean-14px", "faded-14px"])
def test_the_reference_pages_stay_sharp(codec, shared, name):
    page = Image.open(shared / f"cases/text/{name}.png").convert("RGB")
    assert psnr(page, codec.decompress(codec.compress(page, exact=False))) > 33
