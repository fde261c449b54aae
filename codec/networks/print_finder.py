"""A tiny network that tells where a picture has small print: words, figures or bar codes."""

from torch import Tensor, nn


class PrintFinder(nn.Module):
    """Gives a logit for each 16×16 pixels, from the 112×112 around them, at 570 multiply-adds a pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.strokes = nn.Conv2d(1, 24, 8, stride=4, padding=2)
        self.layers = nn.Sequential()
        for inputs, outputs, stride in ((24, 32, 2), (32, 32, 1), (32, 48, 2), (48, 48, 1), (48, 48, 1)):
            self.layers.extend([nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.ReLU()])
        self.layers.append(nn.Conv2d(48, 1, 1))

    def forward(self, grey: Tensor) -> Tensor:
        """Takes uint8 (batch, height, width), whose sides are multiples of 16."""
        # The filters ignore brightness, and saturate, so that faded print looks much like black print.
        weight = self.strokes.weight - self.strokes.weight.mean((2, 3), keepdim=True)
        strokes = nn.functional.conv2d(grey.float().unsqueeze(1), weight / 12, self.strokes.bias, 4, 2)
        return self.layers(strokes.tanh()).squeeze(1)
