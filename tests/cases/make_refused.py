"""Exports the valid programs of tests/programs_refused, which Tare cannot run. Run it with scripts/python."""

import torch
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir.backend.test.op_partitioner_demo import AddMulPartitionerDemo
from executorch.exir.passes import MemoryPlanningPass

from export_case import quantize_linears
from program_case import PROGRAMS, Function, Method, Tensors, export_program

REFUSED = PROGRAMS.with_name("programs_refused")


def control_flow(x):
    return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


def unknown_operators(x):
    return x.nonzero(), x + torch.rand(2, 2)


def other_backend(x):
    exported = torch.export.export(Function(lambda x: (x @ x + x).relu()), (x,))
    return to_edge(exported).to_backend(AddMulPartitionerDemo()).to_executorch().buffer


def shared_buffers(x):
    module = Function(lambda own, x: own.total.add_(x) * 2, Tensors(total=torch.zeros(2, 2)))
    methods = {name: torch.export.export(module, (x,)) for name in ("forward", "decode")}
    planning = MemoryPlanningPass(share_mutable_buffers=True)
    config = ExecutorchBackendConfig(memory_planning_pass=planning, emit_mutable_buffer_names=True)
    return to_edge(methods).to_executorch(config).buffer


def bf16_channel_scales(x):
    model = quantize_linears(torch.nn.Sequential(torch.nn.Linear(2, 4)).bfloat16(), "qc8")
    return export_program({"forward": Method(model, [(x.bfloat16(),)])}, delegate=True)


if __name__ == "__main__":
    REFUSED.mkdir(exist_ok=True)
    example = torch.ones(2, 2)
    for function in (control_flow, unknown_operators):
        program = export_program({"forward": Method(Function(function), [(example,)])}, delegate=False)
        (REFUSED / f"{function.__name__}.pte").write_bytes(program)
    for export in (other_backend, shared_buffers, bf16_channel_scales):
        (REFUSED / f"{export.__name__}.pte").write_bytes(export(example))
