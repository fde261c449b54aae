"""Two processes under torchrun, on the loopback interface, beside one."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from clipcodec.codec.engine.weights import load_model
from clipcodec.evaluation.results.curves import read_curve

ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")


def start(processes, *arguments):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, *(launcher if processes > 1 else []), "-m", "clipcodec.scripts", *arguments]
    return subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)


def run(processes, *arguments):
    output, _ = (process := start(processes, *arguments)).communicate(timeout=300)
    assert process.returncode == 0
    return output


def make_photos(photo, count):
    Path("photos").mkdir()
    for index in range(count):
        photo.rotate(index).resize((96, 96)).save(f"photos/{index}.png")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_killed_worker_loses_no_finished_file(photo):
    make_photos(photo, 80)
    run(1, "compress", "photos", "-o", "one")
    launcher = start(2, "compress", "photos", "-o", "two")
    while len(list(Path("two").glob("*.clc"))) < 4 and launcher.poll() is None:
        time.sleep(0.01)
    workers = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    os.kill(int(workers[-1]), signal.SIGKILL)
    launcher.communicate(timeout=60)
    finished = len(list(Path("two").glob("*.clc")))
    assert launcher.returncode and 4 <= finished < 80
    assert f"{finished} were up to date" in run(2, "compress", "photos", "-o", "two")
    one, two = ({path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("one", "two"))
    assert one | {".clipcodec": None} == two | {".clipcodec": None}


@pytest.mark.slow
def test_a_sweep_gives_the_same_curves(photo):
    make_photos(photo, 5)
    for count in (1, 2):
        run(count, "evaluate", "photos", "--classifier", "--codecs", "clipsim", "-o", str(count))
    assert read_curve(Path("1/clipsim.curve.json")) == read_curve(Path("2/clipsim.curve.json"))


@pytest.mark.slow
def test_training_gives_the_same_weights(photo):
    make_photos(photo, 6)
    Path("r.toml").write_text(
        'start = "mse"\nsteps = 4\nexport = false\ncrop = 64\nbatch = 4\n'
        "lambdas = [15, 3000]\ntarget_bpp = [0.05, 1]\n"
        'distortion = [{name = "mse"}, {name = "ms-ssim", weight = 0.1, images = 2}]\nprecision = "float32"\n'
    )
    for count in (1, 2):
        run(count, "train", "r.toml", "--data", "photos", "-o", str(count))
    before, one, two = (
        torch.nn.utils.parameters_to_vector(load_model(name).parameters())
        for name in ("mse", "1/model.safetensors", "2/model.safetensors")
    )
    assert (one - two).norm() < 0.05 * (one - before).norm()
