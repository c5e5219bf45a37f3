"""Checks one snippet, as snippets.py describes."""

import json
import re
import sys

from names import check_commands, check_names, commands
from scratch import BUILD, run, setting
from snippets import MARKS, ROOT

# They build for minutes, or reach a network or a device.
NEVER_RUN = re.compile(r"scripts/.*|.*\b(adb|apt|apt-get|curl|git|gradlew?|hf|pip|ssh|wget|xcodebuild)")


def split_lines(pattern, code):
    """Those that match, and the rest."""
    lines = code.splitlines(keepends=True)
    return ["".join(line for line in lines if bool(re.match(pattern, line)) == wanted) for wanted in (True, False)]


def run_shell(code, folder, runs=True):
    if not runs:
        run(["bash", "-nc", code], folder)
        check_commands(code)
        return
    for words in commands(code):
        assert not NEVER_RUN.fullmatch(words[0]) and "--preset" not in words, f"mark {words[0]} as `not run`"
    run(["bash", "-euo", "pipefail", "-c", code], folder)


def executorch_flags():
    wheel = setting("TARE_EXECUTORCH_ROOT")
    return [
        f"-isystem{wheel}/include",
        f"-isystem{wheel}/include/executorch/runtime/core/portable_type/c10",
        "-DC10_USING_CUSTOM_GENERATED_MACROS",
        "-DET_EVENT_TRACER_ENABLED",
        "-ltare_executorch",
        f"{wheel}/lib/libexecutorch.so",
        f"-Wl,-rpath,{wheel}/lib",
    ]


def compile_native(code, folder, language):
    """Links the one library that the snippet's headers call for, and gives the program."""
    if not re.search(r"\bmain\(", code):
        includes, statements = split_lines("#include", code)
        code = f"{includes}int main(void) {{\n{statements}}}\n"
    source = folder / f"snippet.{language}"
    source.write_text(code)
    library = next((f"tare_{name}" for name in ("import", "text") if f"tare/{name}.h" in code), "tare")
    compiler = {"c": ["cc", "-std=c11"], "cpp": ["c++", "-std=c++20"]}[language]
    warnings = ["-Wall", "-Werror", "-Wno-unused-variable", "-Wno-unused-but-set-variable"]
    paths = [f"-I{ROOT}/runtime/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    libraries = executorch_flags() if "executorch" in code else [f"-l{library}"]
    run([*compiler, *warnings, *paths, source, *libraries, "-o", "snippet"], folder)
    return folder / "snippet"


def run_native(language):
    def run_it(code, folder, runs):
        program = compile_native(code, folder, language)
        if runs:
            run([program], folder)

    return run_it


def run_java(code, folder, runs):
    imports, rest = split_lines(r"import |package ", code)
    if not re.search(r"^(public |final )*class ", rest, re.MULTILINE) or (runs and "void main(" not in rest):
        rest = f"class Snippet {{\npublic static void main(String[] arguments) throws Exception {{\n{rest}}}\n}}\n"
    source = folder / (re.search(r"^(?:public |final )*class (\w+)", rest, re.MULTILINE)[1] + ".java")
    source.write_text(imports + rest)
    tool = ["java", "-XX:TieredStopAtLevel=1", f"-Djava.library.path={BUILD}/lib"] if runs else ["javac"]
    run([*tool, "-cp", BUILD / "lib/tare.jar", source], folder)


def run_python(code, folder, runs):
    if not runs:
        compile(code, "snippet", "exec")
        uses = re.findall(r"^import tare\b.*|(?<![\w\"'./])tare(?:\.\w+)+", code, re.MULTILINE)
        code = "\n".join(["import tare", *uses])
    (folder / "snippet.py").write_text(code)
    run([sys.executable, "snippet.py"], folder)


def configure(code, folder, runs):
    if not runs:
        return
    if "cmake_minimum_required" not in code:
        code = f"cmake_minimum_required(VERSION 3.21)\nproject(app C CXX)\nadd_executable(app app.cc)\n{code}"
    (folder / "CMakeLists.txt").write_text(code)
    (folder / "app.cc").touch()
    (folder / "tare").symlink_to(ROOT)
    # Stands in for an app's own ExecuTorch.
    (folder / "executorch").mkdir()
    (folder / "executorch/CMakeLists.txt").write_text(
        "".join(
            f"add_library({name} INTERFACE)\n" for name in ("executorch", "executorch_core", "extension_threadpool")
        )
    )
    if "find_package(tare" in code:
        run(["cmake", "--install", BUILD, "--prefix", "installed"], folder)
    settings = [f"-DFETCHCONTENT_SOURCE_DIR_TARE={ROOT}", f"-DCMAKE_PREFIX_PATH={folder}/installed"]
    run(["cmake", "-S", ".", "-B", "configured", "-G", "Ninja", *settings], folder)


RUNNERS = {
    "sh": run_shell,
    "c": run_native("c"),
    "cpp": run_native("cpp"),
    "java": run_java,
    "python": run_python,
    "cmake": configure,
}


def check_excerpt(code, path):
    """White space is free to differ."""
    source, position = " ".join((ROOT / path).read_text().split()), 0
    assert code.strip(" .\n"), "the excerpt is empty"
    for part in re.split(r"^\s*(?:// |# )?\.\.\.$", code, flags=re.MULTILINE):
        words = " ".join(part.split())
        position = source.find(words, position)
        assert position >= 0, f"{path} does not have, or not in this order:\n{part}"
        position += len(words)


def check_json(snippet):
    json.loads(snippet.code)
    name = snippet.marks.get("file")
    is_used = name and ("then" in snippet.marks or any(name in other.code for other in snippet.later))
    assert is_used, "nothing uses this JSON"


def check(snippet, folder):
    marks = snippet.marks
    assert set(marks) <= MARKS, f"unknown marks: {set(marks) - MARKS}"
    for saved in [*snippet.earlier, snippet]:
        if "file" in saved.marks:
            path = folder / saved.marks["file"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(saved.code)

    runs = "not run" not in marks
    if not runs:
        assert marks["not run"], "say why it is not run"
        check_names(snippet.code)
    if "excerpt" in marks:
        check_excerpt(snippet.code, marks["excerpt"])
    elif snippet.language in RUNNERS:
        RUNNERS[snippet.language](snippet.whole_code, folder, runs)
    elif snippet.language == "json":
        check_json(snippet)
    else:
        assert snippet.language and not runs, f"no way to check '{snippet.language}'; see tests/docs/snippets.py"
    if "then" in marks:
        run_shell(marks["then"], folder)
