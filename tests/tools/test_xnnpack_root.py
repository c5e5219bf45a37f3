"""What CMake finds under TARE_XNNPACK_ROOT."""

import subprocess
from pathlib import Path

import pytest

MODULE = Path(__file__).parents[2] / "cmake/Xnnpack.cmake"
PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(probe NONE)
add_library(Threads::Threads INTERFACE IMPORTED)
include("${MODULE}")
foreach(library xnnpack pthreadpool cpuinfo)
  get_target_property(includes tare_${library} INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(links tare_${library} INTERFACE_LINK_LIBRARIES)
  file(APPEND "${CMAKE_BINARY_DIR}/found" "${includes};${links};")
endforeach()
"""
PREFIX = [
    "include/xnnpack.h",
    "include/pthreadpool.h",
    "include/cpuinfo.h",
    "lib/libXNNPACK.a",
    "lib/libpthreadpool.a",
    "lib/libcpuinfo.a",
]
SOURCE_FOLDER = [
    "include/xnnpack.h",
    "build/pthreadpool-source/include/pthreadpool.h",
    "build/cpuinfo-source/include/cpuinfo.h",
    "build/libXNNPACK.a",
    "build/libxnnpack-microkernels-prod.a",
    "build/kleidiai/libkleidiai.a",
    "build/pthreadpool/libpthreadpool.a",
    "build/cpuinfo/libcpuinfo.a",
]


def configure(folder, files):
    root = folder / "my xnnpack"
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (folder / "CMakeLists.txt").write_text(PROJECT)
    command = ["cmake", "-S", folder, "-B", folder, "-G", "Ninja", f"-DMODULE={MODULE}", f"-DTARE_XNNPACK_ROOT={root}"]
    return root, subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("files", [PREFIX, SOURCE_FOLDER], ids=["prefix", "source folder"])
def test_finds_every_header_and_library(tmp_path, files):
    root, done = configure(tmp_path, [*files, "bench/cpuinfo.h"])
    assert done.returncode == 0, done.stderr
    found = {Path(item) for item in (tmp_path / "found").read_text().split(";") if item.startswith("/")}
    assert found == {(root / name).parent if name.endswith(".h") else root / name for name in files}


def test_names_what_is_missing(tmp_path):
    _, done = configure(tmp_path, PREFIX[:-1])
    assert done.returncode != 0
    assert "libcpuinfo" in done.stderr
