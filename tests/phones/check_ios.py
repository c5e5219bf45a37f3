import json
import plistlib
import re

import pytest
from toolchains import CLANG, IOS_VERSION, ROOT, ZIG, run

INCLUDE = ROOT / "runtime/include"
MANIFEST = ROOT / "runtime/PrivacyInfo.xcprivacy"

# Apple's "required reason" APIs, as far as C and C++ can call them.
ATTRIBUTE_LISTS = {"getattrlist", "fgetattrlist", "getattrlistat"}
NEED_A_REASON = {
    "FileTimestamp": {"stat", "fstat", "fstatat", "lstat", "getattrlistbulk", *ATTRIBUTE_LISTS},
    "DiskSpace": {"statfs", "fstatfs", "statvfs", "fstatvfs", *ATTRIBUTE_LISTS},
    "SystemBootTime": {"mach_absolute_time"},
}


def privacy_categories(imports):
    return {f"NSPrivacyAccessedAPICategory{category}" for category, calls in NEED_A_REASON.items() if calls & imports}


@pytest.mark.parametrize(
    "source",
    [
        "#include <charconv>\nvoid F(char* text) { std::to_chars(text, text + 9, 1.5); }",
        "#include <charconv>\nvoid F(char* text, double& x) { std::from_chars(text, text + 9, x); }",
        "#include <string.h>\nconst char* F(const char* text) { return strchrnul(text, 1); }",
    ],
    ids=["to_chars", "from_chars", "strchrnul"],
)
def test_a_call_of_a_later_ios_is_caught(toolchains, source):
    assert re.search(r"(introduced in|only available on) iOS", toolchains["ios"].compile(source).errors)


def test_the_privacy_manifest_gives_a_reason_for_just_the_calls_that_are_made(libraries, host_imports):
    entries = plistlib.loads(MANIFEST.read_bytes())["NSPrivacyAccessedAPITypes"]
    declared = {entry["NSPrivacyAccessedAPIType"] for entry in entries if entry["NSPrivacyAccessedAPITypeReasons"]}
    assert privacy_categories(libraries["ios"].imports) == declared
    assert privacy_categories({name.removesuffix("64") for name in host_imports}) <= declared


def test_a_call_that_needs_another_reason_is_caught(toolchains):
    compiled = toolchains["ios"].compile("#include <mach/mach_time.h>\nauto F() { return mach_absolute_time(); }")
    assert privacy_categories(compiled.imports) == {"NSPrivacyAccessedAPICategorySystemBootTime"}


def test_the_privacy_manifest_is_installed(builds, tmp_path):
    run("cmake", "--install", builds["ios"], "--component", "privacy", "--prefix", tmp_path, check=True)
    assert (tmp_path / "share/tare" / MANIFEST.name).read_bytes() == MANIFEST.read_bytes()


def test_each_library_has_a_source_for_xcode(builds):
    commands = "".join(entry["command"] for entry in json.loads((builds["ios"] / "compile_commands.json").read_text()))
    for library in ["tare", "tare_text", "tare_import"]:
        assert f"/{library}_static.dir/" in commands
        assert f"/{library}_shared.dir/" in commands


def linked_libraries(source, folder):
    """Compiles Objective-C, which imports modules as Swift does, and gives what it asks the linker for."""
    modules = ["-fmodules", f"-fmodule-map-file={INCLUDE}/tare/module.modulemap", f"-fmodules-cache-path={folder}"]
    headers = ["-ffreestanding", "-nostdinc", f"-isystem{ZIG}/lib/include", f"-I{INCLUDE}"]
    flags = [f"--target=arm64-apple-ios{IOS_VERSION}", "-Wall", "-Werror", "-xobjective-c", "-S", "-o", "-"]
    done = run(*CLANG, *modules, *headers, *flags, "-", input=source)
    assert done.returncode == 0, done.stderr
    return re.findall(r'\.linker_option "-l(\w+)"', done.stdout)


@pytest.mark.parametrize(
    ("module", "library", "functions"),
    [
        ("Tare", "tare", "tare_model_open"),
        ("TareText", "tare_text", "tare_model_open, tare_text_generate"),
        ("TareImport", "tare_import", "tare_model_open, tare_text_generate, tare_import_model"),
    ],
)
def test_a_module_holds_those_before_it_and_links_one_library(tmp_path, module, library, functions):
    assert linked_libraries(f"@import {module};\nvoid* used[] = {{{functions}}};", tmp_path) == [library]


def test_the_swift_example_uses_what_its_module_has(tmp_path):
    """No Swift compiler is at hand, so Clang looks up each of its names and fields."""
    swift = (ROOT / "examples/ios/Assistant.swift").read_text()
    uses = [f"__typeof__({name})* use_{name};" for name in set(re.findall(r"\b(?:tare|TARE)_\w+", swift))]
    structs = {}
    for variable, struct, field in re.findall(r"\b(\w+)(?: = (tare_\w+)\(\)|\.(\w+) = )", swift):
        if struct:
            structs[variable] = struct
        elif variable != "self":
            uses.append(f'_Static_assert(sizeof((({structs[variable]}*)0)->{field}), "");')
    assert any("on_text" in use for use in uses)
    assert linked_libraries("\n".join(["@import TareImport;", *uses]), tmp_path) == ["tare_import"]
