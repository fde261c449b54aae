"""Files cross between processes that compute differently. Decoding checks every symbol."""

import os
import platform
import shutil
import subprocess
import sys
from itertools import product

import pytest
import torch
from clipcodec.codec import Codec
from clipcodec.evaluation.tasks.fidelity import psnr
from PIL import Image

QUALITIES = (0, 50, 100)
ACROSS_RUNTIMES = 43  # dB, between 8-bit blocks and float ones
# Format 1, and format 3 by ONNX Runtime and by torch.
WAYS = {
    "scheduled": ("clipsim-3", "cpu"),
    "graphs": ("clipsim", "cpu"),
    "modules": ("clipsim", "cpu", "float32"),
}
ELSEWHERE = f"""
import sys
from pathlib import Path
import torch
from PIL import Image
from clipcodec.codec import Codec

exec(sys.argv[1])
for way, arguments in {WAYS}.items():
    codec = Codec.load(*arguments)
    for quality in {QUALITIES}:
        here, there = (Path(f"{{way}} {{place}} {{quality}}.clc") for place in ("here", "there"))
        there.write_bytes(codec.compress(Image.open("photo.png"), quality))
        for file in (here, there):
            codec.decompress(file.read_bytes()).save(file.with_suffix(".png"))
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
def test_files_cross_both_ways(photo, tmp_path, machine):
    photo, codecs = (
        photo.crop((100, 30, 350, 217)),
        {way: Codec.load(*arguments) for way, arguments in WAYS.items()},
    )
    photo.save(tmp_path / "photo.png")
    for way, quality in product(WAYS, QUALITIES):
        (tmp_path / f"{way} here {quality}.clc").write_bytes(codecs[way].compress(photo, quality))
    environment, settings = MACHINES[machine]
    subprocess.run(
        [sys.executable, "-c", ELSEWHERE, settings], cwd=tmp_path, env=os.environ | environment, check=True
    )
    files = list(tmp_path.glob("*.clc"))
    assert len(files) == 2 * len(WAYS) * len(QUALITIES)
    for file, (way, codec) in product(files, codecs.items()):
        lowest = 48 if file.name.startswith((way, "scheduled")) else ACROSS_RUNTIMES
        assert psnr(Image.open(file.with_suffix(".png")), codec.decompress(file.read_bytes())) >= lowest


WITHOUT_TORCH = """
from pathlib import Path
from PIL import Image
from clipcodec.codec import Codec

codec = Codec.load()
for quality in (20, 100):
    Path(f"there {quality}.clc").write_bytes(codec.compress(Image.open("photo.png"), quality))
for file in Path().glob("*.clc"):
    codec.decompress(file.read_bytes()).save(file.with_suffix(".png"))
"""


@pytest.mark.parametrize("processor", ["Nehalem", "SandyBridge", "Haswell"])
@pytest.mark.slow
def test_the_graphs_cross_between_instruction_sets(codec, photo, tmp_path, processor):
    """ONNX Runtime has no switch for them, so these have SSE4, AVX and AVX2 by emulation."""
    if platform.machine() != "x86_64" or not (emulator := shutil.which("qemu-x86_64-static")):
        pytest.skip("needs x86-64 and qemu-x86_64-static")
    (photo := photo.resize((112, 80))).save(tmp_path / "photo.png")
    modules = Codec.load(device="cpu", precision="float32")
    for name, writer in {"graphs": codec, "modules": modules}.items():
        (tmp_path / f"{name}.clc").write_bytes(writer.compress(photo))
    # NumPy's BLAS misreads an emulated processor.
    environment = os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}
    command = [emulator, "-cpu", processor, sys.executable, "-c", WITHOUT_TORCH]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    files = list(tmp_path.glob("*.clc"))
    assert len(files) == 4
    for file, (reader, lowest) in product(files, {codec: 45, modules: 40}.items()):
        assert psnr(Image.open(file.with_suffix(".png")), reader.decompress(file.read_bytes())) >= lowest


@pytest.mark.parametrize("quality", QUALITIES)
def test_either_runtime_reads_the_others_files_and_loses_little_by_8_bits(codec, photo, quality):
    modules = Codec.load(device="cpu", precision="float32")
    files = [writer.compress(photo, quality) for writer in (codec, modules)]
    pictures = [reader.decompress_batch(files) for reader in (codec, modules)]
    assert min(map(psnr, *pictures)) >= ACROSS_RUNTIMES
    assert (
        len(files[0]) < 1.03 * len(files[1])
        and psnr(photo, pictures[0][0]) > psnr(photo, pictures[1][1]) - 0.4
    )


def test_the_runtimes_agree_on_flat_colours(codec):
    modules = Codec.load(device="cpu", precision="float32")
    for colour in product((0, 128, 255), repeat=3):
        data = codec.compress(Image.new("RGB", (48, 48), colour), exact=False)
        assert psnr(codec.decompress(data), modules.decompress(data)) >= ACROSS_RUNTIMES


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
        assert psnr(gpu.decompress(data), codec.decompress(data)) >= ACROSS_RUNTIMES
