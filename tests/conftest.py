import os
from pathlib import Path

import pytest
from clipcodec.codec import Codec
from clipcodec.codec.engine.models import REGISTERED
from clipcodec.evaluation.judges.judge import Runtime
from clipcodec.scripts.main import main
from huggingface_hub import constants as hub
from hypothesis import settings
from PIL import Image
from skimage import data

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# Some mirrors ask for a wait of years, and httpcore2 2.19 overflows when it connects with one.
hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, 3600)
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(hub.HF_HUB_ETAG_TIMEOUT)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def photo():
    return Image.fromarray(data.astronaut())


@pytest.fixture(scope="session")
def codec():
    return Codec.load(device="cpu")


@pytest.fixture(scope="session")
def runtime():
    return Runtime.choose("cpu")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder. Returns its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        # A command is a process of its own, which inherits nothing from the one before.
        monkeypatch.setenv(REGISTERED, "")
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def photos(tmp_path, photo):
    """A folder of five small photos."""
    (folder := tmp_path / "photos").mkdir()
    for index in range(5):
        photo.crop((80 * index, 60, 80 * index + 64, 108)).save(folder / f"{index}.png")
    return folder
