"""Writes case folders: a model from ExecuTorch's exporter, with inputs and the stock delegate's outputs."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerAxis, PerGroup, quantize_
from torchao.utils import unwrap_tensor_subclass

import tare.executorch

Call = tuple[str, Sequence[torch.Tensor]]


def quantize_linears(model: torch.nn.Module, weights: str, group_size: int = 32) -> torch.nn.Module:
    """Gives linear layers qb4, qc4 or qc8 weights and dynamically quantized input."""
    config = Int8DynamicActivationIntxWeightConfig(
        weight_dtype=torch.int8 if weights == "qc8" else torch.int4,
        weight_granularity=PerGroup(group_size) if weights == "qb4" else PerAxis(0),
    )
    quantize_(model, config)
    quantized: torch.nn.Module = unwrap_tensor_subclass(model)
    return quantized


def export_with_rows(model: torch.nn.Module, depth: int, most_rows: int) -> torch.export.ExportedProgram:
    """Exports a model of one [rows, depth] input, for any number of rows up to a bound."""
    rows = torch.export.Dim("rows", min=1, max=most_rows)
    return torch.export.export(model, (torch.randn(2, depth),), dynamic_shapes=({0: rows},))


def lower(methods: Mapping[str, torch.export.ExportedProgram]) -> Any:
    return to_edge_transform_and_lower(dict(methods), partitioner=[XnnpackPartitioner()]).to_executorch()


def _save(folder: Path, name: str, tensor: torch.Tensor) -> dict[str, Any]:
    np.save(folder / name, tensor.contiguous().numpy())
    order = list(tensor.dim_order())
    return {"file": name} if order == sorted(order) else {"file": name, "dim_order": order}


def write_case(folder: Path, about: str, program: Any, calls: Sequence[Call], tolerance: float) -> None:
    if tare.executorch.is_active():
        raise RuntimeError("Expected outputs must come from the stock delegate, but Tare has taken its place.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(folder))
    data = sorted(folder.glob("*.ptd"))
    loaded = Runtime.get().load_program(folder / "model.pte", data_path=data[0] if data else None)
    methods = {name: loaded.load_method(name) for name, _ in calls}

    runs = []
    for number, (name, inputs) in enumerate(calls):
        outputs = methods[name].execute(inputs)
        runs.append(
            {
                "method": name,
                "inputs": [_save(folder, f"run{number}_in{i}.npy", tensor) for i, tensor in enumerate(inputs)],
                "outputs": [_save(folder, f"run{number}_out{i}.npy", tensor) for i, tensor in enumerate(outputs)],
            }
        )
    operators = {op.name for plan in program.executorch_program.execution_plan for op in plan.operators}
    case = {
        "about": about,
        "other_ops": sorted(operators),
        "data": [path.name for path in data],
        "tolerance": tolerance,
        "runs": runs,
    }
    (folder / "case.json").write_text(json.dumps(case, indent=1) + "\n")
