"""scripts/check-phones runs this folder's check_*.py, and gives them their compilers."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from toolchains import BUILD, Compiled, android_armv7, batches, compile_source, ios, run


@pytest.fixture(scope="session")
def toolchains(tmp_path_factory):
    return {"ios": ios(tmp_path_factory.mktemp("ios")), "android": android_armv7(tmp_path_factory.mktemp("android"))}


def host_dependencies(folder):
    """CMake arguments that name this machine's libraries, of which only the headers are read."""
    cache = dict(re.findall(r"^(TARE_\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
    variables = {name: cache[name] for name in ["TARE_JSON_INCLUDE", "TARE_XGRAMMAR_ROOT"]}
    for library in ["pcre2", "utf8proc"]:
        name = f"TARE_{library.upper()}"
        (folder / f"{library}.h").symlink_to(f"{cache[f'{name}_INCLUDE']}/{library}.h")  # away from glibc's headers
        variables |= {f"{name}_INCLUDE": folder, f"{name}_LIBRARY": cache[f"{name}_LIBRARY"]}
    return [f"-D{name}={value}" for name, value in variables.items()]


@pytest.fixture(scope="session")
def builds(toolchains, tmp_path_factory):
    """For each phone, the folder in which its preset is configured."""
    dependencies = host_dependencies(tmp_path_factory.mktemp("headers"))
    folders = {phone: tmp_path_factory.mktemp("build") for phone in toolchains}
    for phone, folder in folders.items():
        configured = toolchains[phone].configure(folder, *dependencies)
        assert configured.returncode == 0, configured.stderr
        run("cmake", "--build", folder, "--target", "tare_schema", check=True)
    return folders


@pytest.fixture(scope="session")
def libraries(builds):
    """For each phone, what compiling all that its preset builds has given."""
    work = [(phone, source, flags) for phone, build in builds.items() for source, flags in batches(build)]
    work.sort(key=lambda item: len(item[1]), reverse=True)
    results = {phone: Compiled("", set()) for phone in builds}
    with ThreadPoolExecutor(int(os.environ["TARE_JOBS"])) as pool:
        for phone, batch in pool.map(lambda item: (item[0], compile_source(*item[1:])), work):
            results[phone].errors += batch.errors
            results[phone].imports |= batch.imports
    return results


@pytest.fixture(scope="session")
def host_imports():
    """Of this machine's libtare_import, which has XNNPACK, PCRE2 and the other dependencies inside."""
    return set(run("nm", "--undefined-only", "-j", BUILD / "lib/libtare_import.a", check=True).stdout.split())
