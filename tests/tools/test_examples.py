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
