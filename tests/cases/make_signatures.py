"""Exports methods with dynamic shapes, scalars and channels-last tensors. Run it with scripts/python."""

import math

import torch
from torch.export import Dim
from torch.nn import functional

from program_case import Function, Method, make_from_command_line, write_methods


def flattened(*results):
    return torch.cat([result.reshape(-1).float() for result in results])


def symbolic_sizes(folder):
    table = torch.randn(24, 2)

    def arithmetic(x):
        n = x.shape[0]
        return flattened(table[: n // 2], table[: n % 3 + 2], table[n - 3 : 2 * n], x.new_ones(-n + 14))

    def extremes(x):
        n = x.shape[0]
        return flattened(table[: torch.sym_min(n, 7)], table[: torch.sym_max(n, 7)], x[: torch.sym_max(n - 5, 2)])

    def negative_bounds(x):
        n = x.shape[0]
        return flattened(x[-3:], x[:-1], x[1:-1:2], table[-n:], table[:-n], x[-1], table[n - 1])

    def sizes_as_values(x):
        n = x.shape[0]
        return flattened(x / n, x + n, torch.full((2,), n), x * (n / 4), torch.arange(n, 2 * n), torch.arange(0, n, 3))

    def rounded_sizes(x):
        n = x.shape[0]
        return flattened(table[: math.ceil(n / 3)], table[: math.trunc(n * 1.5)])

    def reshapes(x):
        n = x.shape[0]
        square = x[:, :1].expand(n, n).tril()
        return flattened(x.view(2, n).t(), square.sum(0), x.repeat(2, 1), torch.cat([x, table[:3]]), x.roll(2, 0))

    def one_column(x):
        column = x[:, 1:2]
        return flattened(column * x, column.squeeze(1) + 1)

    def pad_to_multiple(x):
        return functional.pad(x, (0, 0, 0, (4 - x.shape[0] % 4) % 4)).view(-1, 8)

    def reductions(x):
        return flattened(x.mean(0), x.var(0), x.softmax(0), x.cumsum(0), x.argmax(0), x.topk(2, 0)[0], x.t() @ x)

    def scale_factors(image):
        nearest = functional.interpolate(image, scale_factor=2.0)
        return nearest, functional.interpolate(image, scale_factor=1.5, mode="bilinear")

    filters = torch.randn(2, 1, 3, 3)

    def windows(image):
        return flattened(
            functional.conv2d(image, filters, stride=2, padding=1),
            functional.max_pool2d(image, 2),
            functional.avg_pool2d(image, 3, 2, 1),
            functional.interpolate(image[..., :2, :2], image.shape[2:], mode="bilinear"),
        )

    rows = [(torch.randn(count, 2),) for count in (9, 12, 5)]
    pictures = [(torch.randn(1, 1, *size),) for size in ((7, 6), (4, 9))]
    on_rows = (arithmetic, extremes, negative_bounds, sizes_as_values, rounded_sizes, reshapes, one_column, reductions)
    methods = {f.__name__: Method(Function(f), rows, [{0: Dim.DYNAMIC(min=4, max=12)}]) for f in on_rows}
    methods["pad_to_multiple"] = Method(Function(pad_to_multiple), rows[::2], [{0: Dim.DYNAMIC(min=5, max=12)}])
    for f in (scale_factors, windows):
        axes = {2: Dim.DYNAMIC(min=4, max=9), 3: Dim.DYNAMIC(min=4, max=9)}
        methods[f.__name__] = Method(Function(f), pictures, [axes])
    count = Dim("count", min=1, max=6)
    pairs = [(torch.randn(n, 1), torch.randn(2 * n)) for n in (3, 1, 6)]
    methods["related_inputs"] = Method(Function(torch.mul), pairs, [{0: count}, {0: 2 * count}])
    write_methods(folder, "Arithmetic on dynamic sizes.", methods, delegate=False)


def scalars(folder):
    def size_from_tensor(x, position):
        start = position.item()
        torch._check(start >= 0)
        torch._check(start <= 4)
        return x.narrow(0, start, 2), x[start] + start

    def sizes_out(x):
        return x.shape[0], x.shape[0] * 2 + 1, x.shape[0] / 4, x.shape[0] > 4, x + 1

    x, rows = torch.randn(6, 2), [{0: Dim("rows", min=2, max=8)}]
    methods = {
        # The exporter bakes these into the graph, yet they remain inputs.
        "fixed_inputs": Method(Function(lambda x, n, by, flag: x[:n] * by if flag else x), [(x, 2, 0.5, True)]),
        "size_from_tensor": Method(Function(size_from_tensor), [(x, torch.tensor([n])) for n in (1, 4, 0)]),
        "sizes_out": Method(Function(sizes_out), [(x,), (x[:3].clone(),)], rows),
    }
    constants = {
        "get_integer": -(2**40),
        "get_float": 0.1,
        "get_bool": True,
        "get_list": [3, 1, 2],
        "get_tensor": torch.randn(2, 3),
    }
    about = "Scalar inputs and outputs, stored as int64, float64 and bool of rank 0; and constant methods."
    write_methods(folder, about, methods, delegate=False, constants=constants)


def channels_last(folder):
    def last(tensor):
        return tensor.contiguous(memory_format=torch.channels_last)

    first, bias, filters = torch.randn(2, 3, 4, 5), torch.randn(3), last(torch.randn(2, 3, 2, 2))
    image, constant = last(first), last(torch.randn(2, 3, 4, 5))
    functions = {
        "elementwise": (lambda x: (x * x).relu(), image),
        "constant": (lambda x: x + constant, image),
        "to_channels_last": (lambda x: x.to(memory_format=torch.channels_last), first),
        "to_contiguous": (lambda x: x.contiguous().view(2, -1), image),
        "clone_and_cast": (lambda x: x.clone(memory_format=torch.channels_last).to(torch.int32), first),
        "convolution": (lambda x: functional.conv2d(x, filters), image),
        "batch_norm": (lambda x: functional.batch_norm(x, bias, bias.exp()), image),
        "upsample": (lambda x: functional.interpolate(x, (3, 6), mode="bilinear"), image),
    }
    methods = {name: Method(Function(function), [(value,)]) for name, (function, value) in functions.items()}
    write_methods(folder, "Channels-last inputs, outputs and constants.", methods, delegate=False)


if __name__ == "__main__":
    make_from_command_line(__doc__, {f"ops_{f.__name__}": f for f in (symbolic_sizes, scalars, channels_last)})
