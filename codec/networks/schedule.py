"""The one loop over slices and checkerboard halves, shared by training, encoding and decoding."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .checkerboard import Checkerboard, take
from .config import HYPER_STRIDE
from .layers import blocks_in
from .sources import Prediction, Source


class Step(NamedTuple):
    """All that is known as one half of one slice is coded. `anchors` is None until they are."""

    board: Checkerboard
    hyper: Tensor
    earlier: list[Tensor]
    log_steps: Tensor
    anchors: Tensor | None = None

    @property
    def half(self) -> Tensor:
        """The flat indices of the positions that are being coded."""
        return self.board.anchors if self.anchors is None else self.board.others

    def ask(self, source: Source, channels: slice, prediction: Prediction) -> Tensor:
        """Gets the symbols of these channels, at the positions that are being coded."""
        return source.symbols(lambda latents: take(latents.main[..., channels], self.half), prediction)


class SliceCoder(nn.Module):
    """Codes one slice: first its anchors, then its other positions.

    The first slice has only `local` context.
    """

    local: nn.Module
    channel: nn.Module
    inter: nn.Module
    intra: nn.Module
    anchors: nn.Module
    others: nn.Module

    def forward(self, source: Source, step: Step, seen: Callable[[Tensor], Tensor]) -> Tensor:
        board, maps = step.board, [step.hyper]
        if step.earlier:
            known = torch.cat(step.earlier, dim=-1)
            maps += [self.inter(known), self.channel(known)]
        anchors = self.anchors(source, step, [take(x, board.anchors) for x in maps])

        step = step._replace(anchors=seen(anchors))
        features = [take(x, board.others) for x in maps] + [self.local(step.anchors, board)]
        if step.earlier:
            features.append(self.intra(step.earlier[-1], step.anchors, board))
        return board.join(anchors, self.others(source, step, features))


class Schedule(nn.Module):
    """Everything between the symbols and the decoded latent. It never sees the true one."""

    hyper_synthesis: nn.Module
    slices: nn.ModuleList

    def forward(self, source: Source, quality: Tensor, board: Checkerboard) -> Tensor:
        """Gets every symbol from `source`, and returns the latent: (batch, rows, columns, channels)."""
        rows, columns = blocks_in(board.rows, HYPER_STRIDE), blocks_in(board.columns, HYPER_STRIDE)
        shape = quality.shape[0], rows, columns, -1
        prediction = self.predict_hyper_latent(quality, shape)
        hyper_latent = prediction.mean + source.symbols(lambda latents: latents.hyper, prediction)
        hyper = self.hyper_synthesis(hyper_latent, quality, board.rows, board.columns)

        def seen(values: Tensor) -> Tensor:
            return self.as_context(values).to(hyper.dtype)

        step, finished = Step(board, hyper, [], self.log_steps_at(quality)), []
        for coder in self.slices:
            if finished:
                step.earlier.append(seen(finished[-1]))
            finished.append(coder(source, step, seen))
        return torch.cat(finished, dim=-1)

    def predict_hyper_latent(self, quality: Tensor, shape: tuple[int, ...]) -> Prediction:
        """Returns the prior of a hyper-latent of this shape."""
        raise NotImplementedError

    def log_steps_at(self, quality: Tensor) -> Tensor:
        """Returns the logarithm of each channel's quantisation step, shaped (batch, 1, channels)."""
        raise NotImplementedError

    def as_context(self, values: Tensor) -> Tensor:
        """Returns decoded values as the contexts take them."""
        return values
