"""The benchmarks' rows fit the tables of performance.md."""

import shutil

import pytest
from snippets import ROOT

import doc_tables
import packed_models
import program_tables
import report
from doc_tables import DISK, DISTANCE, KERNELS, LAUNCH, MEMORY, SPEED, Publisher, Table, merge_rows

PAGE = ROOT / "docs/performance.md"


def launches(ms):
    return [{"run_ms": {"": ms}, "distance": 0.5, "first_output_ms": ms, "peak_mib": ms}]


TIMES = {1: report.Samples([8], [4]), 2: report.Samples([6], [2])}
WHOLE = {"vit_int8": {n: {"stock": launches(8), "tare": launches(2), "onnx": launches(4)} for n in (1, 2)}}
SIDES = {"stock": launches(8), "tare": launches(2), "hosted": launches(4)}
PACKING = [{"source_bytes": 1 << 20, "pack_ms": 7, "peak_bytes": 3 << 20}]
PACKED = {"whisper_encoder_int8": packed_models.PackedResults(PACKING, 2 << 20, SIDES, SIDES)}
LAUNCHES = {("qb4 stack", "as delegate", name): TIMES[1] for name in ("cold, ms", "cold, peak resident, MiB")}


@pytest.mark.parametrize("table", [each for each in vars(doc_tables).values() if isinstance(each, Table)])
def test_each_table_stands_once_and_no_two_rows_have_the_same_keys(table):
    page = PAGE.read_text()
    assert page.count(table.header) == 1
    assert merge_rows(page, table, []) == page


@pytest.mark.parametrize(
    ("table", "cpu", "rows", "ending"),
    [
        (SPEED, "Ice Lake", program_tables.speed_rows(WHOLE), "| **4.00x** / **4.00x** | **2.00x** / **2.00x** |"),
        (SPEED, "Ice Lake", report.model_rows({"vit_int8": TIMES}), "|  | 4.0 / 2.0 | **2.00x** / **3.00x** |  |"),
        (SPEED, "Zen 5", packed_models.speed_rows(PACKED, 2), "| 8.0 |  | 4.0 (2.0) | **2.00x** |  |"),
        (DISTANCE, "Ice Lake", program_tables.distance_rows(WHOLE), "| 0.5 | 0.5 | 0.5 |"),
        (DISTANCE, "Ice Lake", report.distance_rows({"vit_int8": TIMES[1]}), "| 8 |  | 4 |"),
        (LAUNCH, "Ice Lake", program_tables.warm_rows(WHOLE, "first_output_ms", "warm"), "| **0.25** / **0.50** |"),
        (LAUNCH, "Ice Lake", report.launch_rows(LAUNCHES, "ms"), "| 8.0 | 4.0 | **0.50** |"),
        (LAUNCH, "Zen 5", packed_models.first_launch_rows(PACKED), "| 4.0 (2.0) | **0.500** (0.250) |"),
        (MEMORY, "Ice Lake", report.launch_rows(LAUNCHES, "MiB"), "| 8.0 | 4.0 | **0.50** |"),
        (DISK, "Zen 5", packed_models.packing_rows(PACKED), "| 1.0 | **2.000** | 7 |  | 3 |"),
        (KERNELS, "Ice Lake", report.kernel_rows({"qb4, 128": TIMES}), "| 4.0 / 2.0 | **2.00x** / **3.00x** |"),
    ],
)
def test_a_run_replaces_its_own_row_and_another_cpu_adds_one(tmp_path, table, cpu, rows, ending):
    page, rows = tmp_path / PAGE.name, list(rows)
    shutil.copy(PAGE, page)
    before = PAGE.read_text().splitlines()

    Publisher(tmp_path, cpu)(table, rows)
    after = page.read_text().splitlines()
    ((old, new),) = ((old, new) for old, new in zip(before, after, strict=True) if old != new)
    assert new.endswith(ending) and new.count("|") == old.count("|")

    Publisher(tmp_path, "Another")(table, rows)
    assert [line for line in page.read_text().splitlines() if line not in after] == [new.replace(cpu, "Another")]
