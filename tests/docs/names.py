"""For snippets that cannot run here: each script, flag, preset, target and name of Tare's that they use must exist."""

import functools
import json
import re
import shlex

from scratch import BUILD, run
from snippets import ROOT

SOURCES = ["CMakeLists.txt", "backend", "bench", "cmake", "examples", "python", "runtime", "scripts", "tools"]


@functools.cache
def read_all(*paths):
    files = [file for path in paths for file in (ROOT / path, *(ROOT / path).rglob("*")) if file.is_file()]
    return "\n".join(file.read_text(errors="replace") for file in files if "__pycache__" not in file.parts)


def has_word(text, word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None


@functools.cache
def targets():
    listed = run(["ninja", "-t", "targets", "all"], BUILD).stdout
    return {line.partition(":")[0] for line in listed.splitlines()}


def commands(script):
    """The words of each simple command, without the variables that are set for it."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word in (";", "&&", "||", "|"):
                yield from [words] if words else []
                words = []
            elif words or not re.match(r"\w+=", word):
                words.append(word)


def flags(words):
    return [word.partition("=")[0] for word in words if re.match(r"--\w", word)]


def after(flag, words):
    return [words[i + 1] for i, word in enumerate(words[:-1]) if word == flag]


def check_script(script, words):
    text = read_all(script)
    # A script that hands its arguments on names the program, whose folder has the flags.
    text += read_all(*re.findall(r"\$root/(bench/\w+)/", text))
    if "bin/tare" in " ".join(words):
        text += read_all("tools/cli")
    for flag in flags(words):
        assert has_word(text, flag), f"{script} has no {flag}"
    if script == "scripts/build":
        assert set(words) <= targets(), f"{set(words) - targets()} is no target"


def check_cmake(words):
    presets = json.loads((ROOT / "CMakePresets.json").read_text())
    known = {preset["name"] for preset in presets["buildPresets" if "--build" in words else "configurePresets"]}
    for preset in after("--preset", words):
        assert preset in known, f"{preset} is no preset"
    for target in after("--target", words):
        assert target in targets() or not target.startswith("tare"), f"{target} is no target"


def check_tare(words):
    usage = run(["tare", *words[: 2 if words[0] == "cache" else 1], "--help"], ROOT).stdout
    assert f"Usage: tare {words[0]}" in usage, f"tare has no command {words[0]}"
    for flag in flags(words):
        assert has_word(usage, flag), f"tare {words[0]} has no {flag}"


def check_commands(script):
    for program, *words in commands(script):
        if program.startswith("scripts/"):
            check_script(program, words)
        elif program == "cmake":
            check_cmake(words)
        elif program in ("tare", "build/bin/tare"):
            check_tare(words)
        elif program.startswith("build/bin/"):
            assert program.removeprefix("build/") in targets(), f"nothing builds {program}"


def check_names(code):
    for path in re.findall(r"(?<![\w/.$-])(?:bench|cmake|examples|runtime|scripts|tests|tools)/[\w./-]*\w", code):
        assert (ROOT / path).exists(), f"{path} is missing"
    for name in re.findall(r"(?:\b|(?<=-D))(?:tare_|TARE_|tare::)\w+", code):
        # The environment's names are made from the options' own.
        is_option = name.startswith("TARE_") and f'"{name[5:].lower()}"' in read_all("runtime/options.cc")
        assert is_option or name in read_all(*SOURCES), f"{name} is nowhere in the source"
