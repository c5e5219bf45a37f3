"""A pytest plugin that seeds each conformance test, and records its outcome and the backend's totals."""

import json
import os
from pathlib import Path

import pytest
import torch

import tare_backend

_outcomes: dict[str, str] = {}


def pytest_runtest_setup() -> None:
    torch.manual_seed(0)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" or report.outcome != "passed":
        _outcomes[report.nodeid.rpartition("/")[2]] = report.outcome


def pytest_sessionfinish() -> None:
    report = {"outcomes": _outcomes, "tare": tare_backend.stats()}
    Path(os.environ["CONFORMANCE_REPORT"]).write_text(json.dumps(report))
