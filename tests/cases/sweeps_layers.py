"""Products, convolutions, and the other operators on images."""

import torch
from torch.nn import functional

from operator_sweep import weights

aten = torch.ops.aten


def products():
    right, linear, bias, stack = weights(5, 3), weights(3, 4), weights(3), weights(2, 4, 3)
    return {
        "mm": lambda matrix, positive, long_rows: (
            matrix @ right,
            linear @ matrix,
            positive @ matrix,
            long_rows @ long_rows.t(),
        ),
        "addmm": lambda matrix, positive, column, scalar: (
            torch.addmm(bias, matrix, right),
            torch.addmm(column, positive, matrix, beta=0.5, alpha=-2),
            torch.addmm(scalar, matrix, right, beta=0),
            torch.addmm(matrix[:, :3], matrix, right, alpha=3),
        ),
        "bmm": lambda x, y, signal: (x @ signal, x @ y.transpose(1, 2), x.transpose(1, 2) @ y, x @ stack),
        "composed": lambda x, row, image, planes: (
            functional.linear(x, linear, bias),
            x @ row,
            row @ row,
            image[:, :2] @ planes.transpose(2, 3),
            torch.einsum("bij,bik->jk", x, x),
            torch.baddbmm(bias, x, stack, beta=2, alpha=0.5),
        ),
        "integers": lambda ints: (ints[0].sign() @ ints[1].t(), ints.sign() @ ints.transpose(1, 2)),
        "empty_depth": lambda empty: empty.transpose(1, 2) @ empty,
    }


def convolutions():
    bias, filters1, filters2, filters3 = weights(2), weights(2, 4, 3), weights(2, 4, 3, 2), weights(2, 2, 2, 3, 2)
    grouped1, grouped2, depthwise = weights(2, 2, 2), weights(2, 2, 3, 3), weights(8, 1, 3, 3)
    transposed1, transposed2 = weights(4, 2, 3), weights(4, 1, 2, 3)
    blur = weights(1, 1, 5, 6)
    return {
        "one_filter_for_all_channels": lambda planes: functional.conv2d(
            planes[:1].repeat(1, 600, 1, 1), blur.expand(600, 1, 5, 6), groups=600
        ),
        "conv1d": lambda signal: (
            functional.conv1d(signal, filters1, bias),
            functional.conv1d(signal, filters1, None, 2, 3, 2),
            functional.conv1d(signal, grouped1, bias, padding="same", groups=2),
        ),
        "conv2d": lambda image: (
            functional.conv2d(image, filters2, bias),
            functional.conv2d(image, filters2, None, (2, 1), (2, 0), (1, 3)),
            functional.conv2d(image[0], filters2, bias, 3, 1),
        ),
        "conv2d_grouped": lambda image: (
            functional.conv2d(image, grouped2, bias, padding=1, groups=2),
            functional.conv2d(image, depthwise, None, 2, groups=4),
        ),
        "conv3d": lambda volume: (
            functional.conv3d(volume, filters3, bias),
            functional.conv3d(volume, filters3, None, (2, 1, 2), 1, (1, 1, 2)),
        ),
        "transposed1d": lambda signal: functional.conv_transpose1d(signal, transposed1, bias, 2, 1, 1),
        "transposed2d": lambda image: (
            functional.conv_transpose2d(image, transposed2, None, 2),
            functional.conv_transpose2d(image, transposed2, bias, (1, 3), (1, 2), (0, 2), 2, (2, 1)),
        ),
        "transposed3d": lambda volume: functional.conv_transpose3d(volume, filters3, bias, (1, 2, 1), 1),
        "computed_weights": lambda image, signal, x, row: (
            functional.conv2d(image, x.view(2, 4, 3, 1), row[:2]),
            functional.conv1d(signal, x.view(4, 2, 3), row, groups=2),
            functional.conv_transpose1d(signal, x.view(4, 2, 3), stride=2),
            functional.conv2d(image, filters2 / torch.linalg.vector_norm(filters2, 2, (1, 2, 3), True)),
        ),
    }


def images():
    grid = torch.rand(2, 3, 4, 2) * 2.8 - 1.4
    resize = functional.interpolate
    return {
        "avg_pool": lambda planes, signal: (
            functional.avg_pool2d(planes, 2),
            functional.avg_pool2d(planes, 3, 2, 1),
            functional.avg_pool2d(planes, 3, 2, 1, count_include_pad=False),
            functional.avg_pool2d(planes[0], (2, 3), 1, divisor_override=5),
            functional.avg_pool1d(signal, 3, 2),
        ),
        "avg_pool_ceil_mode": lambda planes: (
            functional.avg_pool2d(planes, 2, ceil_mode=True),
            functional.avg_pool2d(planes, 3, 2, 1, ceil_mode=True),
            functional.avg_pool2d(planes, 2, 2, 1, ceil_mode=True, count_include_pad=False),
        ),
        "adaptive_avg_pool": lambda planes, signal: (
            functional.adaptive_avg_pool2d(planes, (3, 4)),
            functional.adaptive_avg_pool2d(planes, (7, 2)),
            functional.adaptive_avg_pool2d(planes, 1),
            functional.adaptive_avg_pool1d(signal, 3),
        ),
        "max_pool": lambda planes, signal: (
            functional.max_pool2d(planes, 2),
            functional.max_pool2d(planes, 3, 2, 1, ceil_mode=True),
            functional.max_pool2d(planes[0], (2, 3), 1, (1, 0), 2),
            functional.max_pool1d(signal, 2, ceil_mode=True),
        ),
        "max_pool_indices": lambda planes: functional.max_pool2d(planes, 3, 2, 1, return_indices=True),
        "constant_pad": lambda x, ints, mask: (
            functional.pad(x, (1, 2)),
            functional.pad(x, (0, 1, 1, 0, 1, 0), value=-1.5),
            functional.pad(ints, (2, 0), value=7),
            functional.pad(mask, (0, 1), value=True),
        ),
        "negative_pad": lambda x: functional.pad(x, (-1, 2, 1, -2)),
        **{f"{mode}_pad": padding(mode) for mode in ("reflect", "replicate", "circular")},
        "nearest": lambda planes, x: (
            resize(planes[:1], scale_factor=2),
            resize(planes, (3, 7)),
            resize(planes, scale_factor=(1.5, 0.7)),
            resize(x, 7),
        ),
        "bilinear": lambda planes: (
            resize(planes[:1], scale_factor=2, mode="bilinear"),
            resize(planes, (3, 7), mode="bilinear"),
            resize(planes, (7, 1), mode="bilinear", align_corners=True),
            resize(planes, scale_factor=(1.5, 0.7), mode="bilinear"),
            resize(planes, scale_factor=(1.1, 2.1), mode="bilinear"),
        ),
        "antialiased": lambda planes: (
            resize(planes, (2, 4), mode="bilinear", antialias=True),
            resize(planes, (7, 3), mode="bilinear", antialias=True, align_corners=True),
            resize(planes, (3, 8), mode="bicubic", antialias=True),
        ),
        "grid_sample": lambda planes: (
            functional.grid_sample(planes, grid, "bilinear", "zeros", False),
            functional.grid_sample(planes, grid, "bilinear", "reflection", True),
            functional.grid_sample(planes, grid, "nearest", "border", False),
        ),
        "grid_sample_bicubic": lambda planes: functional.grid_sample(planes, grid, "bicubic", "zeros", False),
    }


def padding(mode):
    return lambda x, volume: (
        functional.pad(x, (2, 3), mode),
        functional.pad(x[None], (1, 0, 2, 1), mode),
        functional.pad(volume[:, :1, :, :2], (1, 0, 0, 1, 1, 0), mode),
    )
