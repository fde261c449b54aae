"""Reading the text in a picture, with RapidOCR."""

from importlib.metadata import version
from typing import Any

from PIL import Image

from ...codec.engine.sessions import quiet_onnxruntime
from ...common.extras import require
from ...common.processes import usable_threads

RAPIDOCR = "rapidocr"


class TextReader:
    """Finds lines of text and reads them, with the models that come in RapidOCR's wheel."""

    name = RAPIDOCR

    def __init__(self) -> None:
        require(RAPIDOCR, "OCR")
        quiet_onnxruntime()
        from rapidocr import RapidOCR

        self.version = f"{RAPIDOCR} {version(RAPIDOCR)}"
        threads = {"EngineConfig.onnxruntime.intra_op_num_threads": usable_threads()}
        self._engine: Any = RapidOCR(params={"Global.log_level": "critical", **threads})

    def __call__(self, image: Image.Image) -> str:
        """Returns the lines from top to bottom, with a space between them."""
        return " ".join(getattr(self._engine(image), "txts", None) or ())
