"""Exports sweeps of the operators in XNNPACK payloads, in each type. Run it with scripts/python."""

import hashlib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from torch import nn
from torch.nn import functional
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerAxis, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.utils import unwrap_tensor_subclass

import sweeps_delegated as sweeps
from program_case import FLOAT, HALF, Function, Method, make_from_command_line, write_methods

QUANTIZED = 2e-2
# Results that are cut off to bf16, and not rounded, are 4e-3 away.
ROUNDED_BF16 = 1e-3


def floats(dtype, tolerance, *families):
    def write(folder):
        methods = {name: method for family in families for name, method in family(dtype).items()}
        about = f"The operators of payloads over their attributes, in {dtype}."
        write_methods(folder, about, methods, tolerance=tolerance, delegate=True)

    return write


def quantized(function, shape, layers=(), **config):
    inputs = (torch.randn(shape),)
    module = Function(function, nn.ModuleList(layers).eval() if layers else None)
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**config))
    observed = prepare_pt2e(torch.export.export(module, inputs).module(), quantizer)
    observed(*inputs)
    return Method(convert_pt2e(observed), [inputs])


def int8_arithmetic(x):
    y = x + x[:, :1]
    return [y.relu(), x * y, torch.cat([x, y], 1), functional.hardtanh(y, 0.5, 2), y.mean((2, 3), keepdim=True)]


def write_int8(folder):
    def linears():
        return [nn.Linear(32, 5), nn.Linear(32, 3, bias=False), nn.Sequential(nn.Linear(32, 7), nn.Linear(7, 4))]

    four_bits = {"is_per_channel": True, "weight_qmin": -8, "weight_qmax": 7}
    dynamic = {"is_per_channel": True, "is_dynamic": True}
    each = sweeps.each_layer
    methods = {
        "linear_4_bits": quantized(each, (3, 32), linears(), **four_bits),
        "pointwise_4_bits": quantized(each, (1, 5, 2, 3), [nn.Conv2d(5, 3, 1)], **four_bits),
        "linear_by_tensor": quantized(each, (2, 3, 32), linears()),
        "convolutions": quantized(each, (2, 4, 5, 6), sweeps.convolution_layers(), is_per_channel=True),
        "transposed": quantized(each, (1, 4, 3, 4), sweeps.transposed_layers()),
        "dynamic_convolutions": quantized(each, (1, 4, 5, 6), sweeps.convolution_layers()[:2], **dynamic),
        "dynamic_transposed": quantized(each, (1, 4, 3, 4), sweeps.transposed_layers()[:2], **dynamic),
        "max_pools": quantized(lambda x: sweeps.max_pools(x + x)[1::2], (1, 2, 7, 8)),
        "arithmetic": quantized(int8_arithmetic, (1, 3, 4, 5)),
    }
    about = "The operators of payloads over their attributes, in static and dynamic int8."
    write_methods(folder, about, methods, tolerance=QUANTIZED, delegate=True)


def write_bf16_quantized(folder):
    methods = {}
    for name, bits, granularity in (("qb4", torch.int4, PerGroup(32)), ("qc8", torch.int8, PerAxis(0))):
        model = nn.Sequential(nn.Linear(64, 9, bias=name == "qc8")).bfloat16()
        config = Int8DynamicActivationIntxWeightConfig(
            weight_dtype=bits, weight_granularity=granularity, weight_scale_dtype=torch.float32
        )
        quantize_(model, config)
        methods[name] = Method(unwrap_tensor_subclass(model), [(torch.randn(3, 64).bfloat16(),)])
    write_methods(folder, "Quantized linear layers between bf16 ends.", methods, tolerance=QUANTIZED, delegate=True)


def write_channels_last(folder):
    write_methods(folder, "Channels-last images with axes of 1.", sweeps.channels_last(), delegate=True)


def write_old_names(folder):
    def prefixed(data):
        return SimpleNamespace(hexdigest=lambda: f"p_0_weight_{hashlib.sha256(data).hexdigest()}")

    methods = {"forward": Method(nn.Linear(16, 8), [(torch.randn(2, 16),)])}
    with mock.patch("executorch.backends.xnnpack.operators.node_visitor.hashlib", SimpleNamespace(sha256=prefixed)):
        write_methods(folder, "Buffers named NAME_SHA256, as by ExecuTorch 1.1 and 1.2.", methods, delegate=True)


if __name__ == "__main__":
    ALL = (sweeps.elementwise, sweeps.products, sweeps.prelus, sweeps.images)
    WRITERS = {
        "delegated_bf16": floats(torch.bfloat16, ROUNDED_BF16, *ALL[:3]),
        "delegated_bf16_quantized": write_bf16_quantized,
        "delegated_channels_last": write_channels_last,
        "delegated_fp16": floats(torch.float16, HALF, *ALL),
        "delegated_fp32": floats(torch.float32, FLOAT, *ALL),
        "delegated_int8": write_int8,
        "old_buffer_names": write_old_names,
    }
    make_from_command_line(__doc__, WRITERS, into=Path(__file__).parent)
