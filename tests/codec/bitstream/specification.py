"""The decoder of docs/reference/format.md, in whole numbers and without constriction."""

import numpy as np


class Payload:
    def __init__(self, payload):
        self.words = [int.from_bytes(payload[i : i + 4], "little") for i in range(0, len(payload), 4)]
        self.state = 0
        self.refill()
        self.refill()

    def refill(self):
        if self.state < 2**32 and self.words:
            self.state = self.state << 32 | self.words.pop()

    def code(self, counts):
        ends, slot = np.cumsum(counts), self.state % 2**24
        code = int(np.searchsorted(ends, slot, side="right"))
        self.state = (self.state >> 24) * int(counts[code]) + slot - int(ends[code] - counts[code])
        self.refill()
        return code

    def part(self, indices, counts_of):
        codes = {}
        for table in sorted(set(indices)):
            counts, places = counts_of(table), np.flatnonzero(np.equal(indices, table))
            codes |= {place: self.code(counts) for place in places}
            codes |= {place: self.code([256] * 65536) for place in places if codes[place] == len(counts) - 1}
        return [code // 2 if code % 2 == 0 else -(code + 1) // 2 for _, code in sorted(codes.items())]


LOUDNESS = np.array([round(48 * np.log2(1 + magnitude)) for magnitude in range(20)])


def layer(x, weight, bias, scale):
    """`x` is (rows, columns, channels), and `weight` is (outputs, inputs, kernel, kernel)."""
    weight, bias, divisor = weight.astype(np.int64), bias.astype(np.int64), (1 / scale).astype(np.int64)
    kernel = weight.shape[2]
    padded = np.pad(x.astype(np.int64), [(kernel // 2,) * 2] * 2 + [(0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (0, 1))
    quotient, rest = np.divmod(np.einsum("rcijk,oijk->rco", windows, weight) + bias, divisor)
    rounds_up = (2 * rest > divisor) | ((2 * rest == divisor) & (quotient % 2 == 1))
    return (quotient + rounds_up).clip(0, 255)


def layers_of(model, graph):
    """Each layer's weight, bias and scale, in the graph's order."""
    nodes = [inputs for operator, inputs, *_ in model.graphs[graph][2] if operator == "QLinearConv"]
    return [[model.tensors[inputs[place]] for place in (3, 8, 4)] for inputs in nodes]


def parsed_symbols(model, stream, quality, rows, columns):
    """Returns the symbols of the latent and the hyper-latent in a stream of format 3."""
    payload, counts = Payload(stream.rstrip(b"\0")), model.tensors["constant.tables"]

    def table(number):
        return np.trim_zeros(counts[min(number, 34)])

    blocks = -(-rows // 4), -(-columns // 4)
    numbers = model.tensors["constant.hyper_tables"][quality].tolist() * (blocks[0] * blocks[1])
    hyper = np.reshape(payload.part(numbers, table), (*blocks, -1))
    flags = payload.part([0] * rows * columns, lambda _: [2**24 - 2**18 - 1, 2**18, 1])
    surprising = np.reshape(flags, (rows, columns, 1)) != 0

    nearness = [max(0, 120 - 6 * abs(quality - knot)) for knot in range(0, 101, 20)]
    state = np.dstack([128 + 8 * hyper.clip(-16, 15), np.tile(nearness, (*blocks, 1))])
    for weights in layers_of(model, "parser start"):
        state = layer(state, *weights)
    state = state.reshape(*blocks, 4, 4, -1).swapaxes(1, 2).reshape(4 * blocks[0], 4 * blocks[1], -1)
    state, groups, latest = state[:rows, :columns], [], None
    for group, width in enumerate(model.parser.groups):
        groups.append(np.zeros((rows, columns, width), int))
        for half in range(2):
            *listen, near, far, update, head = layers_of(model, f"parser pass {2 * group + half}")
            if listen:
                state = np.dstack([state, layer(LOUDNESS[np.abs(latest).clip(max=19)], *listen[0])])
            nearby = layer(state, *near)
            state = layer(np.dstack([state, nearby, layer(nearby, *far)]), *update)
            numbers = layer(state, *head).clip(max=34)
            in_half = (np.indices((rows, columns)).sum(0) % 2 != half)[..., None]
            coded, latest = in_half & ((numbers > 0) | surprising), groups[-1]
            latest[coded] = payload.part(numbers[coded].tolist(), table)
    assert (payload.state, payload.words) == (0, [])
    return np.dstack(groups), hyper
