"""The operators that ExecuTorch's XNNPACK partitioner takes, over their attributes. Each function gives methods."""

import torch
from torch import nn
from torch.nn import functional

from program_case import Function, Method, Tensors


def _method(function, dtype, *shapes, owned=None):
    inputs = tuple(torch.randn(shape).to(dtype) for shape in shapes)
    return Method(Function(function, owned and owned.to(dtype).eval()), [inputs])


def each_layer(layers, x):
    return [layer(x) for layer in layers]


def _joined(results):
    """Results of like size share an output, which saves a file for each."""
    return torch.cat([result.reshape(-1) for result in results])


def layers_method(dtype, shape, *layers):
    return _method(lambda layers, x: _joined(each_layer(layers, x)), dtype, shape, owned=nn.ModuleList(layers))


def _unary(x):
    positive = x.abs() + 0.25
    return _joined(
        [
            *(f(x) for f in (torch.ceil, torch.floor, torch.neg, torch.exp, torch.sin, torch.cos, torch.tanh)),
            *(f(x) for f in (torch.sigmoid, torch.relu, functional.hardswish, functional.gelu)),
            *(f(positive) for f in (torch.log, torch.sqrt, torch.rsqrt)),
            *(functional.elu(x, alpha) for alpha in (1.0, 0.25)),
            *(functional.leaky_relu(x, slope) for slope in (0.0, 0.125, -2.0)),
            functional.gelu(x, approximate="tanh"),
            x**2,
            x.softmax(-1),
        ]
    )


def _clamps(x):
    limits = [(-0.5, 0.5), (0.5, -0.5), (0.25, 0.25), (0.0, 0.0), (None, -0.25), (0.25, None), (1, 2), (-1e4, 1e4)]
    return _joined([*(x.clamp(low, high) for low, high in limits), functional.hardtanh(x, -2.0, -1.0)])


def _binary(x, y, column, scalar):
    operators = (torch.add, torch.sub, torch.mul, torch.minimum, torch.maximum, lambda a, b: a / (b.abs() + 1))
    pairs = ((x, y), (column, x), (x, scalar))
    return _joined([*(f(a, b) for f in operators for a, b in pairs), (x + y).relu(), x * 1.5, scalar * scalar])


def _moves(x, deep):
    return [
        x.permute(2, 0, 1),
        deep.permute(5, 3, 1, 0, 2, 4),
        _joined([x[:, 1:], x[:, :, -3:-1], x[1:, :, :100], deep[:, :, 1:]]),
        torch.cat([x] * 7, -1),
        torch.cat([x, x[:, :1]], 1).view(-1, 5).unsqueeze(-1),
        functional.pad(x, (1, 2, 0, 1), value=-1.3),
        functional.pad(deep, (0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0)),
    ]


def _products(owned, x, stack, matrix, bias):
    return _joined(
        [
            *each_layer(owned[1:], x),
            torch.bmm(x, stack),
            torch.bmm(x, owned[0].stack),
            torch.mm(x[0], matrix),
            torch.mm(x[0], owned[0].matrix),
            torch.addmm(owned[0].bias, x[0], owned[0].matrix),
            functional.linear(x, matrix.t(), bias),
            owned[1](x[0, 0]),
        ]
    )


def elementwise(dtype):
    return {
        "unary": _method(_unary, dtype, (3, 7)),
        "clamps": _method(_clamps, dtype, (3, 7)),
        "binary": _method(_binary, dtype, (2, 3, 5), (2, 3, 5), (3, 1), ()),
        "moves": _method(_moves, dtype, (2, 3, 5), (2, 1, 2, 3, 1, 2)),
    }


def products(dtype):
    constants = Tensors(stack=torch.randn(2, 7, 4) / 3, matrix=torch.randn(7, 4) / 3, bias=torch.randn(4))
    layers = [nn.Linear(7, 5), nn.Linear(7, 1, bias=False), nn.Sequential(nn.Linear(7, 3), nn.ReLU())]
    owned = nn.ModuleList([constants, *layers])
    return {"products": _method(_products, dtype, (2, 3, 7), (2, 7, 4), (7, 4), (4,), owned=owned)}


def prelus(dtype):
    return {"prelus": layers_method(dtype, (2, 3, 2, 3), nn.PReLU(), nn.PReLU(3, -0.5))}


def convolution_layers():
    return [
        nn.Conv2d(4, 3, (1, 3), stride=(3, 2), padding=(2, 0)),
        nn.Conv2d(4, 2, 2, dilation=(2, 3), padding=4, stride=4, groups=2, bias=False),
        nn.Conv2d(4, 8, 3, groups=4, stride=2),
        nn.Conv2d(4, 4, 1, groups=4, stride=3),
        nn.Sequential(nn.Conv2d(4, 1, (2, 4), padding="same"), nn.Hardtanh(0.125, 0.5)),
    ]


def transposed_layers():
    return [
        nn.ConvTranspose2d(4, 1, 3, dilation=2, output_padding=1),
        nn.ConvTranspose2d(4, 1, 2, stride=(2, 1), dilation=(4, 3), padding=(1, 3), output_padding=(3, 2)),
        nn.ConvTranspose2d(4, 2, (1, 2), stride=3, output_padding=(2, 0)),
        nn.ConvTranspose2d(4, 1, 2, stride=2, padding=2, output_padding=1, bias=False),
    ]


def _average_pools(x):
    windows = [(1, 1, 0), (1, 2, 0), (2, 3, 0), ((1, 3), (4, 1), (0, 1)), (3, 4, 1), ((7, 8), 9, 0), (4, 5, 2)]
    pools = [functional.avg_pool2d(x, *window, count_include_pad=False) for window in windows]
    return _joined([*pools, functional.avg_pool1d(x[0], 2, 5), x.mean((-1, -2), keepdim=True)])


def max_pools(x):
    windows = [(1, 1, 0, 1), (3, 2, 1, 1), ((1, 2), (1, 2), 0, 3), (2, 2, 1, 2), ((7, 8), 1, 0, 1)]
    return [functional.max_pool2d(x, *window, ceil_mode=up) for window in windows for up in (False, True)]


def _resizes(x):
    sizes = [(1, 1), (7, 2), (3, 4), (5, 9)]
    return _joined(
        functional.interpolate(x, size, mode="bilinear", align_corners=aligned)
        for size in sizes
        for aligned in (False, True)
    )


def images(dtype):
    norm = nn.BatchNorm2d(4)
    norm.running_mean.normal_()
    signals = [nn.Conv1d(4, 2, 3, stride=2, dilation=2), nn.Conv1d(4, 4, 2, groups=4, padding=3)]
    return {
        "convolutions": layers_method(dtype, (2, 4, 5, 6), *convolution_layers()),
        "transposed": layers_method(dtype, (1, 4, 3, 4), *transposed_layers(), nn.ConvTranspose2d(4, 4, 2, groups=4)),
        "signals": layers_method(dtype, (2, 4, 7), *signals, nn.ConvTranspose1d(4, 1, 2, dilation=3, output_padding=2)),
        "batch_norm": layers_method(dtype, (1, 4, 2, 3), norm),
        "average_pools": _method(_average_pools, dtype, (1, 3, 7, 8)),
        "max_pools": _method(lambda x: _joined([*max_pools(x), x.max(2, keepdim=True)[0]]), dtype, (1, 2, 7, 8)),
        "resizes": _method(_resizes, dtype, (1, 2, 3, 4)),
    }


def channels_last():
    """An axis of 1 can make channels last the same memory as the default order, and the exporter then mixes them."""

    def image(*shape):
        return torch.randn(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2)

    def convolving(inputs, outputs, window, *shapes, dynamic_axes=None):
        calls = [(image(batch, inputs, height, width),) for batch, height, width in shapes]
        return Method(
            Function(lambda conv, x: conv(x).sigmoid(), nn.Conv2d(inputs, outputs, window)), calls, dynamic_axes
        )

    def across_payloads(layers, x):
        return layers[1](layers[0](x).atan())

    height = torch.export.Dim("height", min=2, max=6)
    funnel = nn.ModuleList([nn.Conv2d(3, 1, 1), nn.Conv2d(1, 2, 2)])
    return {
        "from_one_channel": convolving(1, 3, 2, (2, 4, 5)),
        "to_one_channel": convolving(3, 1, 2, (2, 4, 5)),
        "one_channel": convolving(1, 1, 2, (1, 4, 4)),
        "from_one_pixel": convolving(3, 2, 1, (2, 1, 1)),
        "to_one_pixel": convolving(3, 2, 3, (2, 3, 3)),
        "one_row": convolving(3, 3, 1, (2, 1, 3)),
        "one_column": convolving(3, 3, 1, (1, 3, 1)),
        "changing_height": convolving(1, 1, (1, 2), (1, 4, 3), (1, 1, 3), (1, 6, 3), dynamic_axes=[{2: height}]),
        "shrinking_to_one_pixel": convolving(3, 2, (1, 2), (1, 4, 2), (1, 1, 2), dynamic_axes=[{2: height}]),
        "broadcast_mask": Method(Function(torch.mul), [(image(2, 3, 4, 5), image(2, 1, 4, 5))]),
        "broadcast_gains": Method(Function(torch.mul), [(image(2, 3, 4, 5), image(2, 3, 1, 1))]),
        "global_pool": Method(Function(lambda x: x.mean((2, 3), keepdim=True)), [(image(2, 3, 4, 5),)]),
        "across_payloads": Method(Function(across_payloads, funnel), [(image(1, 3, 4, 5),)]),
    }
