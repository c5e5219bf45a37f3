import subprocess
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_every_example_runs_cold_and_warm_and_all_agree(tare, cases):
    programs, libraries = tare.program.parent, tare.program.parents[1] / "lib"
    java = ["java", "-cp", libraries / "tare.jar", f"-Djava.library.path={libraries}", EXAMPLES / "RunModel.java"]
    answers = set()
    for name, command in {
        "c": [programs / "tare_example_c"],
        "cpp": [programs / "tare_example_cpp"],
        "java": java,
    }.items():
        arguments = [*command, cases / "gated_qb4/model.pte", tare.folder / name]
        cold, warm = (subprocess.check_output(arguments, text=True).splitlines() for _ in range(2))
        assert cold[0].startswith("0 hits") != (name == "cpp"), "only the C++ example fills the cache first"
        assert warm[0].endswith(" 0 misses")
        answers |= {cold[1], warm[1]}
    assert len(answers) == 1


def test_an_app_imports_a_gguf_and_answers_as_the_command_does(tare):
    source = EXAMPLES.parent / "tests/fuzz/corpus/gguf/moe_q4_0"
    example = [tare.program.parent / "tare_example_import", source, "by app.tare", "Why?"]
    answer = subprocess.check_output(example, cwd=tare.folder).decode()
    tare("import", source, "-o", "by command.tare")
    assert (tare.folder / "by app.tare").read_bytes() == (tare.folder / "by command.tare").read_bytes()
    assert answer == tare.json("generate", "by app.tare", "--chat", "--prompt", "Why?")["text"] + "\n"
