from pathlib import Path

import numpy as np
from clipcodec.evaluation.results.curves import read_curve
from clipcodec.evaluation.statistics.set_scores import score
from PIL import Image, ImageDraw


def test_ocr_is_scored_by_characters_against_the_text_beside_each_image(cli):
    Path("scans").mkdir()
    ImageDraw.Draw(page := Image.new("RGB", (256, 200), "white")).text(
        (20, 80), "TOTAL 18.50", "black", font_size=30
    )
    page.save("scans/a.png")
    Path("scans/a.gt.txt").write_text("TOTAL\r\n13.50\r\n", "utf-16")
    command = "evaluate", "scans", "--ocr", "--codecs", "jpeg", "--qualities", 90
    assert cli(*command)[0] == 0
    values = read_curve(Path("results/jpeg.curve.json")).points[0].values
    assert score(values["rapidocr characters right (%)"], np.ones((1, 1))) == 90
    page.save("scans/b.png")
    assert "no text lies beside b.png" in cli(*command)[2]
