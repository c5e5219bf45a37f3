import re

import pytest
from toolchains import ANDROID_LEVEL, HERE

LEVELS = {
    name: int(level)
    for level, names in re.findall(r"^(\d+):(.*)", (HERE / "bionic.txt").read_text(), re.MULTILINE)
    for name in names.split()
}

# What the app brings along: C++'s runtime, the compiler's own, Tare and its dependencies.
NOT_LIBC = re.compile(r"_Z|_Unwind_|__cxa_|__gxx_|llvm\.|(tare|xnn|pthreadpool|cpuinfo|pcre2|utf8proc)_")
# What the headers of musl and glibc add to a name.
DECORATION = re.compile(r"^__(isoc\d\d_)?|(_time)?64|_chk$")
# What their macros and the compilers use, where bionic has means of its own.
INTERNAL = re.compile(r"_GLOBAL_|__(assert|ctype|dso|dynamic|errno|libc|once|stack_chk|tls)_|__popcount")


def libc_calls(imports):
    return {DECORATION.sub("", name) for name in imports if not NOT_LIBC.match(name) and not INTERNAL.match(name)}


def missing_from_android(imports):
    levels = {name: LEVELS.get(name) for name in libc_calls(imports)}
    return {
        name: f"came with API level {level}" if level else "is not in bionic.txt"
        for name, level in levels.items()
        if not level or level > ANDROID_LEVEL
    }


def test_each_libc_call_is_in_the_presets_api_level(libraries):
    assert {"mmap", "dlsym"} <= libc_calls(libraries["android"].imports)  # the second is called on Android alone
    assert missing_from_android(libraries["android"].imports) == {}


def test_so_is_each_that_the_dependencies_make(host_imports):
    only_with_glibc = {"malloc_trim", "pthread_cond_clockwait"}  # by platform.cc and by libstdc++'s headers
    assert missing_from_android(host_imports - only_with_glibc) == {}


@pytest.mark.parametrize(
    ("header", "call", "found"),
    [
        ("sys/random.h", "getrandom(nullptr, 0, 0)", {"getrandom": "came with API level 28"}),
        ("sys/time.h", "futimes(0, nullptr)", {"futimes": "came with API level 26"}),
        ("pthread.h", "pthread_cancel(pthread_t())", {"pthread_cancel": "is not in bionic.txt"}),
    ],
)
def test_a_call_that_is_too_new_or_unknown_is_caught(toolchains, header, call, found):
    compiled = toolchains["android"].compile(
        f"#include <{header}>\n#if __ANDROID__\nint F() {{ return {call}; }}\n#endif"
    )
    assert missing_from_android(compiled.imports) == found
