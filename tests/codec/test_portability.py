"""Files cross between processes that compute differently. Decoding checks every symbol."""

import os
import subprocess
import sys
from itertools import product

import pytest
import torch
from clipcodec.codec import Codec
from clipcodec.evaluation.tasks.fidelity import psnr
from PIL import Image

QUALITIES = (0, 50, 100)
ELSEWHERE = f"""
import sys
from pathlib import Path
import torch
from PIL import Image
from clipcodec.codec import Codec

exec(sys.argv[1])
codec = Codec.load(device="cpu")
for quality in {QUALITIES}:
    codec.decompress(Path(f"here{{quality}}.clc").read_bytes()).save(f"here{{quality}}.png")
    data = codec.compress(Image.open("photo.png"), quality)
    Path(f"there{{quality}}.clc").write_bytes(data)
    codec.decompress(data).save(f"there{{quality}}.png")
heavy = {{"open_clip", "timm", "matplotlib", "scipy", "torchvision", "pydantic"}} & set(sys.modules)
assert not heavy, heavy
"""
MACHINES = {
    "one thread": ({"OMP_NUM_THREADS": "1"}, ""),
    "three threads": ({"OMP_NUM_THREADS": "3"}, "torch.set_num_threads(3)"),
    "AVX2": ({"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}, ""),
    "SSE": ({"ONEDNN_MAX_CPU_ISA": "SSE41", "ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}, ""),
    "no oneDNN": ({}, "torch.backends.mkldnn.enabled = False; torch.set_default_dtype(torch.float64)"),
    "loose arithmetic": (
        {},
        "torch.set_float32_matmul_precision('medium'); torch.set_flush_denormal(True); "
        "torch.autocast('cpu').__enter__()",
    ),
}


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.slow
def test_files_cross_both_ways(codec, photo, tmp_path, machine):
    photo = photo.crop((0, 0, 500, 375))
    photo.save(tmp_path / "photo.png")
    for quality in QUALITIES:
        (tmp_path / f"here{quality}.clc").write_bytes(codec.compress(photo, quality))
    environment, settings = MACHINES[machine]
    subprocess.run(
        [sys.executable, "-c", ELSEWHERE, settings], cwd=tmp_path, env=os.environ | environment, check=True
    )
    files = list(tmp_path.glob("*.clc"))
    assert len(files) == 2 * len(QUALITIES)
    for file in files:
        assert psnr(Image.open(file.with_suffix(".png")), codec.decompress(file.read_bytes())) >= 48


@pytest.mark.parametrize("name", ["clipsim", "mse"])
def test_precisions_agree_on_flat_colours(name):
    fast, exact = (Codec.load(name, "cpu", precision) for precision in ("bfloat16", "float32"))
    for colour in product((8, 230, 247), repeat=3):
        data = exact.compress(Image.new("RGB", (48, 48), colour), exact=False)
        assert psnr(fast.decompress(data), exact.decompress(data)) >= 48


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_files_cross_between_gpu_and_cpu(codec, photo):
    gpu = Codec.load(device="cuda")
    for data in (gpu.compress(photo), codec.compress(photo)):
        assert psnr(gpu.decompress(data), codec.decompress(data)) >= 48
