"""What the parser is given, and what its answers mean. docs/reference/format.md specifies both."""

import numpy as np

HYPER_STRIDE = 4  # latent positions a side, to each of the hyper-latent
TABLE_COUNT = 35
SKIPPED = 0  # the table number of a symbol that is almost surely zero
REACH = 63  # a symbol beyond this is escaped
QUALITY_KNOTS = np.array([0, 20, 40, 60, 80, 100])
# By a symbol's magnitude: about 48 log2(1 + magnitude), up to a byte.
_LOUDNESS = np.array(
    [0, 48, 76, 96, 111, 124, 135, 144, 152, 159, 166, 172, 178, 183, 188, 192, 196, 200, 204, 207], np.uint8
)


def loudness(symbols: np.ndarray) -> np.ndarray:
    """Returns latent symbols as the parser sees them: uint8, without their signs."""
    return _LOUDNESS.take(np.abs(symbols), mode="clip")


def side_features(hyper_symbols: np.ndarray, qualities: np.ndarray) -> np.ndarray:
    """Returns the parser's first input, in uint8: the hyper-latent's symbols, then the quality.

    `hyper_symbols` is (images, rows, columns, channels), and `qualities` has one for each image.
    """
    nearness = (120 - 6 * np.abs(qualities[:, None] - QUALITY_KNOTS)).clip(0)
    features = np.empty((*hyper_symbols.shape[:3], hyper_symbols.shape[3] + len(QUALITY_KNOTS)), np.uint8)
    features[..., : -len(QUALITY_KNOTS)] = 128 + 8 * hyper_symbols.clip(-16, 15)
    features[..., -len(QUALITY_KNOTS) :] = nearness[:, None, None]
    return features
