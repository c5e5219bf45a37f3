import re
import sys

import pytest
from toolchains import ANDROID_LEVEL, BUILD, COMPILERS, HERE, ROOT, run

sys.path.append(str(ROOT / "tests/language"))
from folders import copy_checkpoint, edit_json, train_tokenizer
from gguf_files import write_gguf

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


KOTLIN_MAIN = """
import java.io.File

fun main(arguments: Array<String>) = arguments.forEach { url ->
    Assistant(File("weights.cache")).use { assistant ->
        assistant.load(url, File("model.tare"))
        assistant.reply("Why is the sky blue?") { piece -> print(piece) }
        assistant.releaseMemory()
        assistant.reply("And grass?") { piece -> print(piece); assistant.cancel() }
        print("<end of launch>")
    }
}
"""


def test_the_kotlin_example_downloads_imports_and_chats_on_this_jvm(tmp_path):
    checkpoint = copy_checkpoint("llama3", tmp_path / "checkpoint")
    edit_json(checkpoint / "config.json", max_position_embeddings=2048)
    train_tokenizer("qwen2", ["Why is the sky blue?"] * 5).save(str(checkpoint / "tokenizer.json"))
    write_gguf(checkpoint, tmp_path / "remote.gguf")
    (tmp_path / "Main.kt").write_text(KOTLIN_MAIN)

    jars = COMPILERS / "run_kotlin_kernel/jars"
    libraries = f"{next(jars.glob('kotlin-stdlib-*'))}:{BUILD}/lib/tare.jar"
    java = ["java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", f"-Djava.library.path={BUILD}/lib"]
    kotlinc = [*java, "-cp", f"{jars}/*", "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-no-stdlib", "-no-reflect"]
    compiled = run(*kotlinc, "-cp", libraries, ROOT / "examples/android/Assistant.kt", "Main.kt", cwd=tmp_path)
    assert compiled.returncode == 0, compiled.stderr

    # The second launch must not need its download.
    urls = [(tmp_path / name).as_uri() for name in ["remote.gguf", "gone.gguf"]]
    done = run(*java, "-cp", f"{libraries}:.", "MainKt", *urls, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first, second, _ = done.stdout.split("<end of launch>")
    assert first
    assert first == second
    assert not (tmp_path / "model.tare.gguf").exists()
