"""The Kotlin of the example and of the manual, on this machine's JVM."""

import re
import sys

import pytest
from toolchains import BUILD, COMPILERS, HERE, ROOT, run

sys.path += [str(ROOT / "tests/language"), str(ROOT / "tests/docs")]
from snippets import PAGES, find_snippets

from folders import copy_checkpoint, edit_json, train_tokenizer
from gguf_files import write_gguf

JARS = COMPILERS / "run_kotlin_kernel/jars"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", f"-Djava.library.path={BUILD}/lib"]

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

# Around a snippet that is only statements, with the names that those take for granted.
IN_AN_ACTIVITY = """
import java.io.File
import org.pytorch.executorch.Module
import tare.*

fun android.app.Activity.snippet(text: Text, modelPath: String, isCancelled: Boolean, showProgress: (Long) -> Unit) {
%s
}
"""


def snippets_as_files():
    found = [snippet for page in PAGES for snippet in find_snippets(page.read_text(), page.name)]
    codes = [snippet.code for snippet in found if snippet.language == "kotlin" and "excerpt" not in snippet.marks]
    assert len(codes) >= 4
    for index, code in enumerate(codes):
        yield f"package snippet{index}\n" + (code if code.startswith("import") else IN_AN_ACTIVITY % code)


@pytest.fixture(scope="module")
def class_path(tmp_path_factory):
    """Compiles it all at once, since the compiler is slow to start."""
    folder = tmp_path_factory.mktemp("kotlin")
    stand_ins = re.split(r"^(?=package )", (HERE / "stand_ins.kt").read_text(), flags=re.MULTILINE)
    (folder / "Main.kt").write_text(KOTLIN_MAIN)
    for index, source in enumerate([*stand_ins, *snippets_as_files()]):
        (folder / f"File{index}.kt").write_text(source)
    libraries = f"{next(JARS.glob('kotlin-stdlib-*'))}:{BUILD}/lib/tare.jar"
    kotlinc = [*JAVA, "-cp", f"{JARS}/*", "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-no-stdlib", "-no-reflect"]
    sources = [folder, ROOT / "examples/android/Assistant.kt", ROOT / "runtime/executorch/java"]
    compiled = run(*kotlinc, "-cp", libraries, *sources, cwd=folder)
    assert compiled.returncode == 0, compiled.stderr
    return f"{libraries}:{folder}"


def test_the_kotlin_example_downloads_imports_and_chats_on_this_jvm(class_path, tmp_path):
    checkpoint = copy_checkpoint("llama3", tmp_path / "checkpoint")
    edit_json(checkpoint / "config.json", max_position_embeddings=2048)
    train_tokenizer("qwen2", ["Why is the sky blue?"] * 5).save(str(checkpoint / "tokenizer.json"))
    write_gguf(checkpoint, tmp_path / "remote.gguf")

    # The second launch must not need its download.
    urls = [(tmp_path / name).as_uri() for name in ["remote.gguf", "gone.gguf"]]
    done = run(*JAVA, "-cp", class_path, "MainKt", *urls, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first, second, _ = done.stdout.split("<end of launch>")
    assert first
    assert first == second
    assert not (tmp_path / "model.tare.gguf").exists()
