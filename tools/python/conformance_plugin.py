"""A pytest plugin that makes ExecuTorch's conformance suite record its programs instead of running them.

Exporting takes nearly all of the suite's time and involves no backend, so it is done once. The suite is started on its
float flow, and each model that a test presents is exported for every xnnpack flow. A test gets a folder:

    N-FLOW.pte, N-FLOW.pt   its Nth model in one flow; the inputs and PyTorch's outputs
    programs.json           for each N-FLOW: "recorded", "same as" another, or why nothing is to run. Written last.
"""

import gc
import importlib
import json
import os
import re
import zlib
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
import torch
from executorch.backends.test.harness.stages import StageType
from executorch.backends.test.suite.flow import all_flows
from torch.utils._pytree import tree_leaves

_FLOWS = sorted((flow for flow in all_flows().values() if flow.backend == "xnnpack"), key=lambda flow: flow.quantize)
_programs: dict[str, str] = {}


def _folder(item: pytest.Item) -> Path:
    name = f"{item.path.stem}.{item.name}".replace("test_", "").replace("xnnpack", "")
    return Path(os.environ["CONFORMANCE_RECORDS"]) / re.sub(r"[^\w.]+", "-", name).strip("-")


class _Recorder:
    """Exports one model for one flow after another, sharing the work that they have in common."""

    def __init__(self, model: torch.nn.Module, inputs: Any, random_inputs: bool, dynamic_shapes: Any) -> None:
        self.model, self.inputs, self.random_inputs, self.dynamic_shapes = model, inputs, random_inputs, dynamic_shapes
        self.captured: Any = None
        self.names: dict[str, str] = {}  # by the code of the quantized graph, which is empty for a float one

    def record(self, flow: Any, stem: Path) -> str:
        tester = flow.tester_factory(self.model, self.inputs)
        code = self._quantize(tester, flow) if flow.quantize else ""
        if self.names.setdefault(code, stem.name) != stem.name:
            return f"same as {self.names[code]}"
        tester.export(tester._get_default_stage(StageType.EXPORT, dynamic_shapes=self.dynamic_shapes))
        reference = tester.get_artifact()
        if not flow.quantize and self.dynamic_shapes is None:
            self.captured = reference
        tester.to_edge_transform_and_lower()
        if "executorch_call_delegate" not in tester.stages[tester.cur].graph_module.code:
            return "nothing delegated"
        tester.to_executorch().serialize()
        inputs = next(tester.generate_random_inputs()) if self.random_inputs else self.inputs
        with torch.no_grad():
            outputs = reference.module()(*inputs)
        stem.with_suffix(".pte").write_bytes(tester.get_artifact())
        torch.save({"inputs": tree_leaves(inputs), "outputs": tree_leaves(outputs)}, stem.with_suffix(".pt"))
        return "recorded"

    def _quantize(self, tester: Any, flow: Any) -> str:
        self.captured = self.captured or torch.export.export(self.model, self.inputs, strict=True)
        with mock.patch("executorch.backends.test.harness.stages.quantize.export", return_value=self.captured):
            tester.quantize(flow.quantize_stage_factory())
        code: str = tester.get_artifact().code
        return code if "quantize_per" in code else ""


def _record_flows(
    folder: Path,
    model: torch.nn.Module,
    inputs: Any,
    generate_random_test_inputs: bool = True,
    dynamic_shapes: Any = None,
) -> None:
    recorder = _Recorder(model, inputs, generate_random_test_inputs, dynamic_shapes)
    number = len(_programs) // len(_FLOWS)
    for flow in _FLOWS:
        name = f"{number}-{flow.name}"
        try:
            _programs[name] = recorder.record(flow, folder / name)
        except Exception as error:  # whatever the exporter raises, no backend is at fault
            _programs[name] = f"not exported: {type(error).__name__}"


def pytest_configure() -> None:
    """Spares the exporter two searches that take most of a small model's time, and whose results are known."""
    export_utils: Any = importlib.import_module("torch._export.utils")
    for name in ("_materialize_cpp_cia_ops", "_collect_all_valid_cia_ops_for_namespace"):
        setattr(export_utils, name, cache(getattr(export_utils, name)))
    annotators: Any = importlib.import_module("executorch.backends.xnnpack.quantizer.xnnpack_quantizer_utils")
    annotate = annotators._do_annotate_conv_bn
    annotators._do_annotate_conv_bn = lambda graph, *rest, **named: (
        annotate(graph, *rest, **named) if "batch_norm" in graph.code else []
    )


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if not (_folder(item) / "programs.json").exists()]
    gc.freeze()  # or each collection walks all of PyTorch's objects
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _recording(request: pytest.FixtureRequest, test_runner: Any) -> None:
    folder = _folder(request.node)
    folder.mkdir(parents=True, exist_ok=True)
    test_runner.lower_and_run_model = partial(_record_flows, folder)
    torch.manual_seed(zlib.crc32(folder.name.encode()))
    torch.compiler.reset()
    _programs.clear()


def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if call.when == "call":
        if call.excinfo:
            _programs["test"] = f"not exported: {call.excinfo.typename}"
        (_folder(item) / "programs.json").write_text(json.dumps(_programs))
