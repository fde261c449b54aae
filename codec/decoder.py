"""From files to pixels, with those of one size decoded together."""

from collections.abc import Iterable, Sequence

from PIL import Image

from ..common.errors import ClipcodecError
from .bitstream.container import Contents, unpack
from .engine.batching import UNBATCHED, in_batches
from .engine.models import Models
from .engine.runtime import Decoding, Maps, as_array
from .images.composing import composed, page_image
from .images.exact import exact_image


def decoded(models: Models, files: Iterable[bytes], decoding: Decoding, for_tensors: bool) -> list:
    """Returns each file's Pillow image.

    `for_tensors` leaves a picture that needs no composing where it was drawn, as uint8 with channels last.
    """
    if isinstance(files, bytes | bytearray | memoryview):
        raise ClipcodecError("expected several files, not one: call decompress, or put it in a list")

    def kind(one: Contents) -> tuple:
        return (
            UNBATCHED if not one.streams else (one.height, one.width, one.model, one.parsed, len(one.streams))
        )

    def pictures(some: Sequence[Contents]) -> Maps:
        first, qualities = some[0], [one.quality for one in some]
        if first.parsed != bool(models.find(first.model).parser):
            raise ClipcodecError("the file is damaged: its model does not write this format")
        network = models.network(first.model, for_tensors)
        latent = network.read([one.streams for one in some], qualities, first.height, first.width)
        return network.synthesise(latent, qualities, decoding)[:, : first.height, : first.width]

    def finished(file: Contents, pixels: Maps) -> Image.Image | Maps:
        if for_tensors and file.is_as_coded:
            return pixels
        return composed(file, Image.fromarray(as_array(pixels)))

    def together(some: list[Contents]) -> list:
        if some[0].streams:
            return list(map(finished, some, pictures(some)))
        return [exact_image(one) if one.exact else page_image(one) for one in some]

    on_cpu = models.network(models.identity, for_tensors).runtime.on_cpu
    return in_batches((unpack(bytes(data)) for data in files), kind, together, on_cpu)
