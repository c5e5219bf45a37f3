"""Exports the benchmark's linear stacks as cases: the feed-forward shapes of a 1B model, far larger than any cache."""

import argparse
from pathlib import Path

import torch

from export_case import export_with_rows, lower, quantize_linears, write_case

WIDTHS = (2048, 8192)
ROWS = (1, 2, 4, 8, 16, 32, 128)
# Rounding flips compound over a dozen requantized layers; each kernel is checked exactly in the tests.
TOLERANCE = 0.05


def export(folder: Path, weights: str, group_size: int, layers: int) -> None:
    torch.manual_seed(0)
    stack = torch.nn.Sequential()
    for number in range(layers):
        layer = torch.nn.Linear(WIDTHS[number % 2], WIDTHS[1 - number % 2], bias=False)
        torch.nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
        stack.append(layer)
    program = lower({"forward": export_with_rows(quantize_linears(stack, weights, group_size), WIDTHS[0], 512)})
    calls = [("forward", [torch.randn(rows, WIDTHS[0])]) for rows in ROWS]
    write_case(folder, f"{layers} {weights} layers", program, calls, TOLERANCE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("weights", choices=("qb4", "qc4", "qc8"))
    parser.add_argument("--group-size", type=int, default=32)
    parser.add_argument("--layers", type=int, default=12)
    arguments = parser.parse_args()
    export(arguments.folder, arguments.weights, arguments.group_size, arguments.layers)
