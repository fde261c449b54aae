import pytest


@pytest.fixture
def photos(tmp_path, photo):
    (folder := tmp_path / "photos").mkdir()
    for index in range(5):
        photo.crop((80 * index, 60, 80 * index + 64, 108)).save(folder / f"{index}.png")
    return folder
