"""A model's graphs: their encoding, what a stranger's can do, and where they run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from clipcodec.checkpoints import find_model
from clipcodec.codec import ClipcodecError, Codec
from clipcodec.codec.engine.graphs import Graph, as_onnx
from clipcodec.codec.engine.model_file import EXPORTED_KEY, TABLES
from clipcodec.common import processes
from safetensors import safe_open
from safetensors.numpy import save_file

GOLDEN = Path(__file__).parents[2] / "golden"
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None\n"


def python(script, folder, **environment):
    environment = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key} | environment
    finished = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert finished.returncode == 0, finished.stderr
    return finished


def test_onnx_reads_our_encoding_as_it_was_meant(codec):
    graph = Graph.from_json(codec.model.graphs["analysis"])
    read = onnx.load_from_string(as_onnx(graph, codec.model.tensors)).graph
    for ours, theirs in zip(graph.nodes, read.node, strict=True):
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in theirs.attribute}
        assert ours == (theirs.op_type, theirs.input, theirs.output, attributes)
    assert len(read.initializer) > 100
    for tensor in read.initializer:
        assert np.array_equal(onnx.numpy_helper.to_array(tensor), codec.model.tensors[tensor.name])


def altered(codec, path, change):
    with safe_open(find_model("clipsim"), "numpy") as file:
        parts, tensors = json.loads(file.metadata()[EXPORTED_KEY]), dict(codec.model.tensors)
    change(parts, tensors)
    save_file(tensors, path, {EXPORTED_KEY: json.dumps(parts)})
    return path


def with_node(*node):
    return lambda parts, _: parts["graphs"]["analysis"][2].append(node)


CHANGES = {
    "a loop": with_node("Loop", [], ["x"], {}),
    "a compiled library": with_node("EPContext", [], ["x"], {"ep_cache_context": "secret"}),
    "a tensor in another file": with_node("Identity", ["quality"], ["x"], {"value": {"location": "secret"}}),
    "an input from nowhere": with_node("Relu", ["secret"], ["x"], {}),
    "no graph": lambda parts, _: parts["graphs"].pop("rounding"),
    "another output": lambda parts, _: parts["graphs"]["analysis"][1].append(["quality", "float32", [None]]),
    "other groups": lambda parts, _: parts["parser"].update(groups=[1, 2]),
    "groups in the wrong order": lambda parts, _: parts["parser"].update(groups=[208, 48]),
    "groups that are no numbers": lambda parts, _: parts["parser"].update(groups=["a"]),
    "tables that do not add up": lambda _, tensors: tensors.update({TABLES: tensors[TABLES] + 1}),
    "no tables": lambda _, tensors: tensors.pop(TABLES),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_strangers_graphs_can_only_do_arithmetic(codec, photo, tmp_path, change):
    with pytest.raises(ClipcodecError, match="is damaged, or is not a clipcodec model"):
        Codec.load(altered(codec, tmp_path / "model", CHANGES[change])).compress(photo.resize((32, 32)))


def test_the_codec_works_without_torch_and_says_what_needs_it(photo, tmp_path):
    (tmp_path / "photos").mkdir()
    photo.resize((80, 64)).save(tmp_path / "photos/a.jpg")
    script = f"""
import numpy, pytest
from PIL import Image
from clipcodec.codec import ClipcodecError, Codec, pillow_plugin
from clipcodec.scripts.main import main

assert main(["compress", "photos", "-o", "small", "--max-bytes", "500"]) == 0
assert main(["info", "small/a.clc"]) == main(["decompress", "small", "-o", "back", "--fast"]) == 0
Image.open("small/a.clc").save("b.clc", bpp=0.5)
codec, image = Codec.load(device="cpu"), numpy.array(Image.open("b.clc"))
assert codec.decompress_batch(codec.compress_batch([image, image / 255]))[1].size == (80, 64)
for work in (
    lambda: codec.decompress(open({str(GOLDEN / "clipsim-3.clc")!r}, "rb").read()),
    lambda: codec.compress(image, effort=1),
    lambda: codec.decompress_to_tensors([]),
    lambda: Codec.load("mse"),
    lambda: Codec.load(device="cuda"),
    lambda: Codec.load(precision="float32"),
):
    with pytest.raises(ClipcodecError, match="needs torch: run `pip install torch`"):
        work()
"""
    python(WITHOUT_TORCH + script, tmp_path)


def test_coding_imports_no_torch_and_leaves_no_telemetry(tmp_path):
    script = f"""
import sys
from clipcodec.scripts.main import main
assert main(["decompress", {str(GOLDEN / "clipsim.clc")!r}, "-o", "a.png"]) == 0
assert main(["compress", "a.png"]) == 0
assert not {{"torch", "onnx"}} & set(sys.modules)
"""
    (home := tmp_path / "home").mkdir()
    # With its telemetry on, ONNX Runtime keeps an identifier and a queue of reports there.
    python(script, tmp_path, HOME=str(home), XDG_CACHE_HOME=str(home))
    assert not list(home.iterdir())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_decodes_and_ends_with_its_parents_codec(tmp_path):
    script = f"""
import os, sys
from clipcodec.codec import Codec
codec, data = Codec.load(threads=2), open({str(GOLDEN / "clipsim.clc")!r}, "rb").read()
image = codec.decompress(data)
for decodes in (True, False):
    if not os.fork():
        same = not decodes or codec.decompress(data) == image
        del codec
        sys.exit(not same)
    assert os.wait()[1] == 0
"""
    python(script, tmp_path)


@pytest.mark.parametrize(
    ("limit", "asked", "threads"), [("150000 100000", "", 2), ("max 100000", "", 8), ("", "3", 3)]
)
def test_threads_keep_to_a_containers_limit(monkeypatch, tmp_path, limit, asked, threads):
    (tmp_path / "limit").write_text(limit)
    monkeypatch.setattr(processes, "CPU_LIMIT", tmp_path / "limit")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert processes.usable_threads() == threads
    monkeypatch.setattr("multiprocessing.parent_process", object)
    assert processes.usable_threads() == 1


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_wrong_number_of_threads_is_refused(threads):
    with pytest.raises(ClipcodecError, match="threads"):
        Codec.load(threads=threads)
