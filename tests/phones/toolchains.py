"""Stand-ins for Xcode and the NDK, made of the Clang and the headers in Zig's package. They cannot link."""

import json
import os
import re
import shlex
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("TARE_BUILD", ROOT / "build"))  # for this machine
COMPILERS = Path(os.environ.get("TARE_PHONE_COMPILERS", ""))
ZIG = COMPILERS / "ziglang"
CLANG = [f"{ZIG}/zig", "clang"]


def preset_variables(name):
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
    return next(preset["cacheVariables"] for preset in presets if preset["name"] == name)


IOS_VERSION = preset_variables("ios")["CMAKE_OSX_DEPLOYMENT_TARGET"]
ANDROID_LEVEL = int(preset_variables("android")["ANDROID_PLATFORM"].removeprefix("android-"))

# What a vendor's __config_site would say.
LIBCXX_PARTS = ["FILESYSTEM", "LOCALIZATION", "MONOTONIC_CLOCK", "RANDOM_DEVICE", "THREADS", "WIDE_CHARACTERS"]
LIBCXX_SETTINGS = [
    "-D_LIBCPP_ABI_VERSION=1",
    "-D_LIBCPP_ABI_NAMESPACE=__1",
    "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "-D_LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    "-D_LIBCPP_PSTL_BACKEND_SERIAL",
    *(f"-D_LIBCPP_HAS_{part}=1" for part in LIBCXX_PARTS),
]

# Clang's own output names every function that the code calls, in half the time that machine code would take.
TO_IR = ["-O0", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-fmath-errno", "-o", "-"]
DECLARED = re.compile(r'^(?:declare [^@\n]*|(?=\S+ = extern))@(?:"\\01_)?([\w.]+)', re.MULTILINE)


@dataclass
class Compiled:
    errors: str
    imports: set[str]  # the functions and variables that are used, and not defined


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def compile_source(source, flags):
    done = run(*CLANG, *flags, *TO_IR, "-xc++", "-", input=source)
    errors = "" if done.returncode == 0 else done.stderr or f"Clang ended with {done.returncode}"
    return Compiled(errors, set(DECLARED.findall(done.stdout)))


def batches(build):
    """A (source, flags) for each top folder and instruction set. Its files share the costly templates."""
    sources, flag_lists = defaultdict(str), defaultdict(dict)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        *flags, _, _, _, file = shlex.split(entry["command"])[len(CLANG) :]  # less "-o OBJECT -c"
        if not Path(file).is_relative_to(build):
            batch = Path(file).relative_to(ROOT).parts[0], *(flag for flag in flags if flag.startswith("-march="))
            sources[batch] += f'#include "{file}"\n'
            flag_lists[batch][tuple(flags)] = None
    return [(source, list(chain(*flag_lists[batch]))) for batch, source in sources.items()]


@dataclass
class Toolchain:
    preset: str
    flags: list[str]
    variables: dict[str, str]

    def compile(self, source):
        return compile_source(source, [*self.flags, "-std=c++20"])

    def configure(self, build, *arguments):
        variables = {
            "CMAKE_TOOLCHAIN_FILE": "",
            "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
            "CMAKE_UNITY_BUILD": "OFF",
            "TARE_BUILD_TOOLS": "OFF",
            "TARE_WERROR": "ON",
            **self.variables,
        }
        for language in ["C", "CXX"]:
            variables[f"CMAKE_{language}_COMPILER"] = ";".join(CLANG)
            variables[f"CMAKE_{language}_COMPILER_LAUNCHER"] = ""
            variables[f"CMAKE_{language}_FLAGS"] = shlex.join(self.flags)
        definitions = [f"-D{name}={value}" for name, value in variables.items()]
        return run("cmake", "-S", ROOT, "-B", build, "--preset", self.preset, *definitions, *arguments)


def headers(*libc_folders):
    folders = ["libcxx/include", "libcxxabi/include", "include", *(f"libc/include/{name}" for name in libc_folders)]
    return ["-nostdinc", *(f"-isystem{ZIG}/lib/{folder}" for folder in folders), *LIBCXX_SETTINGS]


def ios(folder):
    sdk = folder / "iPhoneOS.sdk"  # CMake asks for no more than the name
    sdk.mkdir(exist_ok=True)
    flags = [
        f"--target=arm64-apple-ios{IOS_VERSION}",
        *headers("any-darwin-any"),
        "-D_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=1",  # Zig turns them off, since it links a libc++ of its own
        "-Werror=unguarded-availability",
        # Darwin's math.h takes float.h in two parts, and this libc++ lets only the first through.
        "-include__float_float.h",
        "-include__float_infinity_nan.h",
    ]
    return Toolchain("ios", flags, {"CMAKE_OSX_SYSROOT": str(sdk), "CMAKE_INSTALL_NAME_TOOL": "true"})


def android_armv7(folder):
    """musl's headers take the place of bionic's, so this knows nothing of API levels. bionic.txt does."""
    (folder / "android").mkdir(exist_ok=True)
    (folder / "android/api-level.h").touch()  # for FlatBuffers
    flags = [
        f"--target=armv7a-linux-androideabi{ANDROID_LEVEL}",
        *headers("arm-linux-musl", "generic-musl", "arm-linux-any", "any-linux-any"),
        f"-isystem{folder}",
        "-isystem/usr/include/android/nativehelper",  # Android's jni.h, whose signatures differ from the JDK's
        "-D_LIBCPP_HAS_MUSL_LIBC=1",
        "-DM_PURGE=-101",  # as in bionic's malloc.h
    ]
    # Version 1 tells CMake that the toolchain is set up already, as the NDK's own file does.
    variables = {"CMAKE_SYSTEM_NAME": "Android", "CMAKE_SYSTEM_VERSION": "1", "CMAKE_SYSTEM_PROCESSOR": "armv7-a"}
    return Toolchain("android", flags, variables)
