"""VVC and HEVC on single pictures, through the ffmpeg of imageio-ffmpeg."""

import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from PIL import Image

from ...common.errors import ClipcodecError
from .interface import CodecError, Coded

MULTIPLE, SMALLEST_SIDE = 8, 64
# Full range, as JPEG and AVIF have. ffmpeg's own scaler would tint grey, and blur colour more.
TO_YUV = "format=gbrp,zscale=matrix=709:range=full:filter=lanczos,format=yuv420p10le"
TO_RGB = "zscale=matrixin=709:rangein=full:filter=lanczos,format=gbrp,format=rgb24"


@dataclass(frozen=True)
class VideoCodec:
    """One intra picture at a fixed QP. Quality 0 is the `highest_qp`, and 100 is QP 0."""

    name: str
    options: str
    highest_qp: int
    qualities: Sequence[int]
    is_payload: Callable[[bytes], bool]
    """Whether a NAL unit counts. Parameter sets and messages do not, as AVIF's container does not."""
    trained_through, one_rate = (), False

    @property
    def version(self) -> str:
        build = _ffmpeg(["-version"]).split()[2].decode()
        return f"ffmpeg {build}, {self.options}, QP {self.highest_qp} to 0, {TO_YUV}"

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        extra = [(0, max(SMALLEST_SIDE - side, -side % MULTIPLE)) for side in image.size[::-1]]
        pixels = np.pad(np.asarray(image), [*extra, (0, 0)], "edge")
        raw = ["-f", "rawvideo", "-pix_fmt", "rgb24"]
        options = self.options.format(qp=round(self.highest_qp * (1 - quality / 100))).split()
        size = f"{pixels.shape[1]}x{len(pixels)}"
        data = _ffmpeg(
            [*raw, "-s", size, "-i", "-", "-vf", TO_YUV, *options, "-f", self.name, "-"], pixels.tobytes()
        )
        decoded = _ffmpeg(["-f", self.name, "-i", "-", "-vf", TO_RGB, *raw, "-"], data)
        picture = np.frombuffer(decoded, np.uint8).reshape(pixels.shape)[: image.height, : image.width]
        units = re.split(b"\0{2,}\1", data)[1:]
        return Coded(sum(map(len, filter(self.is_payload, units))), len(data), Image.fromarray(picture))


def _ffmpeg(arguments: Sequence[str], data: bytes = b"") -> bytes:
    if not find_spec("imageio_ffmpeg"):
        raise ClipcodecError('vvc and hevc need an ffmpeg: run `pip install ".[video]"` in the checkout')
    from imageio_ffmpeg import get_ffmpeg_exe

    done = subprocess.run(
        [get_ffmpeg_exe(), "-v", "error", *arguments], input=data, capture_output=True, check=False
    )
    if done.returncode:
        raise CodecError(f"ffmpeg: {' '.join(done.stderr.decode(errors='replace').splitlines()[:1])}")
    return done.stdout


VIDEO_CODECS = {
    # Types up to 11 are slices, and 17 and 18 hold the filters that were fitted to this picture.
    "vvc": VideoCodec(
        "vvc",
        "-c:v libvvenc -preset medium -qp {qp} -qpa 0 -vvenc-params intraperiod=1",
        63,
        (15, 25, 35, 45, 55, 65),
        lambda unit: unit[1] >> 3 in (*range(12), 17, 18),
    ),
    "hevc": VideoCodec(
        "hevc",
        "-c:v libx265 -preset veryslow -tune psnr "
        "-x265-params qp={qp}:keyint=1:ipratio=1:info=0:log-level=error",
        51,
        (0, 12, 24, 36, 48, 60),
        lambda unit: unit[0] >> 1 < 32,
    ),
}
