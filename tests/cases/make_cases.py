"""Exports the cases in this folder again. Run it with scripts/python."""

from pathlib import Path

import torch
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from export_case import export_with_rows, lower, quantize_linears, write_case

HERE = Path(__file__).parent
FLOAT, QUANTIZED = 1e-4, 2e-2


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(64, 96), nn.Linear(64, 96, bias=False), nn.Linear(96, 24)

    def forward(self, x):
        return self.down(nn.functional.gelu(self.gate(x), approximate="tanh") * self.up(x))


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.stack = nn.Parameter(torch.randn(6, 10, 7))

    def forward(self, x):
        return torch.bmm(x, self.stack)


class PartlyDelegated(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(32, 32), nn.Linear(32, 8)

    def forward(self, x):
        return self.second(torch.cumsum(self.first(x), 1))


def small_convnet():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3, groups=8),
        nn.MaxPool2d(2),
        nn.ConvTranspose2d(8, 4, 2, stride=2),
    ).eval()


def one_run(name, about, model, inputs, tolerance):
    program = lower({"forward": torch.export.export(model, inputs)})
    write_case(HERE / name, about, program, [("forward", inputs)], tolerance)


def gated(weights):
    program = lower({"forward": export_with_rows(quantize_linears(Gated(), weights), 64, 40)})
    calls = [("forward", [torch.randn(rows, 64)]) for rows in (3, 1, 17)]
    write_case(HERE / f"gated_{weights}", f"A gated {weights} block at changing rows.", program, calls, QUANTIZED)


def static_int8():
    inputs = (torch.randn(1, 3, 10, 10),)
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True))
    observed = prepare_pt2e(torch.export.export(small_convnet(), inputs).module(), quantizer)
    observed(*inputs)
    one_run(
        "convnet_int8", "Plain, depthwise and transposed int8 convolutions.", convert_pt2e(observed), inputs, QUANTIZED
    )


def data_file():
    model = nn.Linear(64, 20)
    calls = [("prefill", (torch.randn(5, 64),)), ("decode", (torch.randn(1, 64),))]
    methods = {}
    for name, inputs in calls:
        module = torch.export.export(model, inputs).module()
        delegate_external_constants_pass_unlifted(module, lambda _: "weights")
        methods[name] = torch.export.export(module, inputs)
    write_case(HERE / "data_file", "Two methods over weights in a .ptd file.", lower(methods), calls, FLOAT)


if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.no_grad():
        gated("qb4")
        gated("qc8")
        static_int8()
        data_file()
        image = torch.randn(2, 3, 8, 6).to(memory_format=torch.channels_last)
        one_run("channels_last", "Images in NHWC memory.", nn.Conv2d(3, 4, 3), (image,), FLOAT)
        one_run("experts", "A stack of experts passed as an argument.", Experts(), (torch.randn(6, 2, 10),), FLOAT)
        model = quantize_linears(PartlyDelegated(), "qc8")
        one_run("partly_delegated", "Two payloads around a portable operator.", model, (torch.randn(2, 32),), QUANTIZED)
