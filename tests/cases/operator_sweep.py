"""Turns short functions into methods: a parameter's name picks its input from a table of operands."""

import inspect
import math
from collections import defaultdict
from functools import cache

import torch

from program_case import Function, Method, as_list

# Beside a larger value, a mistake in a small one would not move the relative distance.
LARGEST_JOINED = 100


@cache
def operands():
    generator = torch.Generator().manual_seed(0)

    def normal(*shape):
        return torch.randn(shape, generator=generator)

    def integers(low, high, *shape, dtype=torch.int64):
        return torch.randint(low, high, shape, generator=generator, dtype=dtype)

    return {
        "x": normal(2, 3, 4),
        "y": normal(2, 3, 4),
        "column": normal(3, 1),
        "row": normal(4),
        "matrix": normal(4, 5),
        "long_rows": normal(2, 67),
        "scalar": torch.tensor(1.5),
        "empty": normal(2, 0, 4),
        "positive": normal(3, 4).abs() + 0.2,
        "unit": normal(3, 4).tanh() * 0.95,
        "halves": torch.arange(-3, 3, 0.5).view(3, 4),
        "special": torch.tensor([[math.nan, math.inf, -math.inf, 0], [-0.0, 1, -1, 2.5], [90, -90, 20, -20]]),
        "half": normal(3, 4).half(),
        "double": normal(3, 4).double(),
        "ints": integers(-9, 10, 2, 3, 4),
        "divisors": torch.tensor([[3], [-2], [5]]),
        "huge": torch.tensor([2**53 + 1, -(2**40) - 3, 2**24 + 1, 2**31]),
        "int32": integers(-9, 10, 3, 4, dtype=torch.int32),
        "int16": integers(-9, 10, 3, 4, dtype=torch.int16),
        "int8": integers(-128, 128, 3, 4, dtype=torch.int8),
        "uint8": integers(0, 256, 3, 4, dtype=torch.uint8),
        "flags": normal(2, 3, 4) > 0,
        "mask": normal(3, 4) > 0,
        "index": torch.tensor([2, 0]),
        "signed_index": torch.tensor([-1, 0]),
        "indices": integers(0, 3, 2, 3, 2),
        "signal": normal(2, 4, 7),
        "image": normal(1, 4, 5, 6),
        "planes": normal(2, 1, 5, 6),
        "volume": normal(1, 2, 3, 4, 4),
    }


def weights(*shape):
    """A constant of the graph. Made in a function's body, it would be computed at each run."""
    return torch.randn(shape) / math.prod(shape[1:]) ** 0.5


def _groups(results):
    """Which results share an output: those of one type and moderate size."""
    groups = defaultdict(list)
    for place, result in enumerate(results):
        large = (result.double().nan_to_num(0, 0, 0).abs() > LARGEST_JOINED).any()
        groups[place if large and result.element_size() > 1 else result.dtype].append(place)
    return list(groups.values())


def sweep(function, *, joined=True):
    """Joined results are flattened into one output for each type, which saves a file for each operator."""
    inputs = tuple(operands()[name] for name in inspect.signature(function).parameters)
    if not joined:
        return Method(Function(function), [inputs])
    groups = _groups(as_list(function(*inputs)))

    def join(*values):
        results = as_list(function(*values))
        return [
            torch.cat([results[place].reshape(-1) for place in group]) if len(group) > 1 else results[group[0]]
            for group in groups
        ]

    return Method(Function(join), [inputs])
