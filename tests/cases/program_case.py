"""Writes the cases of tests/programs: expected outputs are eager PyTorch's, and ExecuTorch's runtime is checked too."""

import argparse
import copy
import json
import multiprocessing
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import (
    EdgeCompileConfig,
    EdgeProgramManager,
    ExecutorchBackendConfig,
    to_edge,
    to_edge_transform_and_lower,
)
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401 (registers the llama:: kernels)
from executorch.kernels import quantized  # noqa: F401 (registers the quantized kernels)
from executorch.runtime import Runtime

PROGRAMS = Path(__file__).parent.parent / "programs"
FLOAT, HALF = 1e-4, 2e-3
# Only a buffer whose name has this prefix keeps its initial value in the file.
INITIALIZED = "initial_"


@dataclass
class Run:
    method: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]


@dataclass
class Method:
    module: torch.nn.Module
    calls: Sequence[tuple]  # the first is the exporter's example
    dynamic_axes: Sequence[Any] | None = None  # for each input


class Function(torch.nn.Module):
    """A function as a module. With `owned`, a module that holds its weights, that is its first argument."""

    def __init__(self, function: Callable, owned: torch.nn.Module | None = None):
        super().__init__()
        self.function, self.owned = function, owned

    def forward(self, *inputs):
        return self.function(*inputs) if self.owned is None else self.function(self.owned, *inputs)


class Tensors(torch.nn.Module):
    """Named buffers, for a Function to own."""

    def __init__(self, **tensors):
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)


def as_list(outputs):
    return list(outputs) if isinstance(outputs, tuple | list) else [outputs]


def eager_runs(name, module, calls):
    module = copy.deepcopy(module)  # its buffers must reach the exporter unchanged
    return [Run(name, inputs, copy.deepcopy(as_list(module(*copy.deepcopy(inputs))))) for inputs in calls]


def export_program(methods, *, delegate, constants=None, preserve=(), dim_order=True, in_place=False):
    """The bytes of a .pte file. The operators in `preserve` are not decomposed."""
    exported = {}
    for name, method in methods.items():
        shapes = method.dynamic_axes and (tuple(method.dynamic_axes),)
        example = tuple(copy.deepcopy(value) for value in method.calls[0])
        exported[name] = torch.export.export(method.module, example, dynamic_shapes=shapes)

    def config():
        return EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=not dim_order, preserve_ops=list(preserve))

    if delegate:
        edge = to_edge_transform_and_lower(
            exported,
            partitioner=[XnnpackPartitioner(enable_bf16=True)],
            constant_methods=constants,
            compile_config=config(),
        )
    else:
        # One at a time: with a shared configuration and preserved operators, dozens of methods never finish.
        lowered = {name: to_edge(one, compile_config=config()).exported_program() for name, one in exported.items()}
        edge = EdgeProgramManager(lowered, constants, config())
    passes = [InitializedMutableBufferPass([INITIALIZED])]
    return edge.to_executorch(ExecutorchBackendConfig(passes=passes, run_reinplace_pass=in_place)).buffer


def _as_array(value):
    """A Python number becomes an int64, float64 or bool of rank 0. bf16, which NumPy lacks, becomes raw words."""
    if isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16:
        return value.contiguous().view(torch.int16).numpy().view("V2")
    return value.contiguous().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)


def _as_doubles(array):
    if array.dtype.kind == "V":
        array = (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float64)


def _difference(found, wanted, tolerance):
    found, wanted = _as_array(found), _as_array(wanted)
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"is {found.dtype} {found.shape}, not {wanted.dtype} {wanted.shape}"
    found, wanted = _as_doubles(found), _as_doubles(wanted)
    finite = np.isfinite(found) & np.isfinite(wanted)
    if not np.array_equal(found[~finite], wanted[~finite], equal_nan=True):
        return "differs where it is not finite"
    distance = np.linalg.norm(found[finite] - wanted[finite]) / (np.linalg.norm(wanted[finite]) or 1)
    return f"is off by {distance:.2g}" if distance > tolerance else None


def _run_in_executorch(model, name, runs):
    """A method's outputs for each run, or None. In a child process, since a kernel's failed check can abort."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child():
        program = Runtime.get().load_program(model)
        try:
            method = program.load_method(name)
            sender.send([[_as_array(output) for output in method.execute(run.inputs)] for run in runs])
        except RuntimeError:
            sender.send(None)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return None
    finally:
        process.join()


def _executorch_differences(model, runs, tolerance):
    differences = {}
    for name in dict.fromkeys(run.method for run in runs):
        own = [run for run in runs if run.method == name]
        results = _run_in_executorch(model, name, own)
        if results is None:
            differences[name] = "does not run"
            continue
        for run, outputs in zip(own, results, strict=True):
            for index, (found, wanted) in enumerate(zip(outputs, run.outputs, strict=True)):
                if difference := _difference(found, wanted, tolerance):
                    differences.setdefault(name, f"output {index} {difference}")
    return differences


class _TensorFiles:
    """Stores equal tensors once, under the name of their first use."""

    def __init__(self, folder):
        self.folder, self.names = folder, {}

    def save(self, stem, value):
        array = _as_array(value)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.names:
            self.names[key] = f"{stem}.npy"
            np.save(self.folder / self.names[key], array)
        entry = {"file": self.names[key]}
        if isinstance(value, torch.Tensor) and list(value.dim_order()) != sorted(value.dim_order()):
            entry["dim_order"] = list(value.dim_order())
        return entry


def write_runs(folder, about, program, runs, tolerance=FLOAT, expected_from="PyTorch"):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "model.pte").write_bytes(program)
    plans = deserialize_pte_binary(program).program.execution_plan
    fields = {
        "about": about,
        "expected_from": expected_from,
        "delegates": sum(len(plan.delegates) for plan in plans),
        "other_ops": sorted({f"{op.name}.{op.overload}" for plan in plans for op in plan.operators}),
        "tolerance": tolerance,
    }
    if differences := _executorch_differences(folder / "model.pte", runs, tolerance):
        fields["executorch_differs"] = differences
    files, listed = _TensorFiles(folder), []
    for run in runs:
        stem = f"{run.method}{sum(earlier['method'] == run.method for earlier in listed)}"
        inputs = [files.save(f"{stem}_in{i}", value) for i, value in enumerate(run.inputs)]
        outputs = [files.save(f"{stem}_out{i}", value) for i, value in enumerate(run.outputs)]
        listed.append({"method": run.method, "inputs": inputs, "outputs": outputs})
    # A line for each field and each run.
    lines = [f" {json.dumps(key)}: {json.dumps(value)}," for key, value in fields.items()]
    lines += [' "runs": [', ",\n".join(f"  {json.dumps(run)}" for run in listed), " ]"]
    (folder / "case.json").write_text("\n".join(["{", *lines, "}\n"]))
    print(f"{folder.name}: ExecuTorch {f'differs: {differences}' if differences else 'agrees'}", flush=True)


def write_methods(folder, about, methods, *, tolerance=FLOAT, expected_from="PyTorch", constants=None, **options):
    runs = [run for name, method in methods.items() for run in eager_runs(name, method.module, method.calls)]
    runs += [Run(name, [], as_list(value)) for name, value in (constants or {}).items()]
    program = export_program(methods, constants=constants, **options)
    write_runs(folder, about, program, runs, tolerance, expected_from)


def make_from_command_line(description, writers, into=PROGRAMS):
    """`writers` has a function for each case's name, which takes the case's folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(writers)}")
    parser.add_argument("--into", type=Path, default=into)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(writers):
        parser.error(f"no such case: {' '.join(sorted(unknown))}")
    torch.set_grad_enabled(False)
    for name in arguments.names or writers:
        torch.manual_seed(0)
        writers[name](arguments.into / name)
