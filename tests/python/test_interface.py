"""The package agrees with the C headers, and with its own types."""

import ctypes
import re
import subprocess
from pathlib import Path

import tare
from tare import _records, _structs
from tare._library import StatusCode, lib, listed

INCLUDE = Path(__file__).parents[2] / "runtime/include"
HEADERS = ["tare/tare.h", "tare/text.h", "tare/import.h", "tare/executorch.h"]


def test_structs_and_prototypes_are_the_headers():
    prototypes = lib.prototypes | tare.executorch._lib.prototypes
    del prototypes["tare_python_keep_going"]
    endings = {name: value for value, name in enumerate(_records.ENDINGS)}
    facts = [f"TARE_{status.name} == {status.value}" for status in tare.Status]
    facts += [f"TARE_{name} == {value}" for name, value in vars(_structs).items() if type(value) is int]
    facts += [f"TARE_END_{name.upper()} == {value}" for name, value in endings.items()]
    for name, layout in _structs.BY_C_NAME.items():
        facts.append(f"sizeof({name}) == {ctypes.sizeof(layout)}")
        for field, c_type in layout._fields_:
            facts.append(f"offsetof({name}, {field.rstrip('_')}) == {getattr(layout, field).offset}")
            if c_type.__name__ != "Span":  # which is two fields in C
                facts.append(f"sizeof({name}::{field.rstrip('_')}) == {ctypes.sizeof(c_type)}")
    for name, (result, *arguments) in prototypes.items():
        sizes = ", ".join(str(ctypes.sizeof(argument)) for argument in arguments)
        facts.append(f"Takes<{sizes}>({name}) == {'true' if result is StatusCode else 'false'}")

    source = "".join(f'#include "{header}"\n' for header in HEADERS)
    source += """
        template <size_t... kSizes, typename Result, typename... Arguments>
        constexpr bool Takes(Result (*)(Arguments...)) requires((sizeof(Arguments) == kSizes) && ...) {
          return __is_same(Result, tare_status);
        }
    """
    source += "".join(f"static_assert({fact});\n" for fact in facts)
    subprocess.run(
        ["c++", "-std=c++20", "-fsyntax-only", "-I", INCLUDE, "-xc++", "-"], input=source.encode(), check=True
    )


def test_every_option_of_the_library_has_a_type():
    option_at = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_char_p), ctypes.c_size_t)(("tare_option", lib.loaded))
    assert {option[0].decode() for option in listed(option_at)} == set(tare.Options.__annotations__)


def test_a_type_checker_knows_every_name(python, tmp_path):
    script = "import tare\n" + "".join(f"print(tare.{name})\n" for name in [*tare.__all__, "__version__"])
    python("-c", script)
    script += 'for piece in tare.Text("m", threads=2).chat([{"role": "user", "content": ""}], max_tokens=1):\n'
    script += '    piece + 1\ntare.Session("m", thread=2)\ntare.Sesion\n'
    (tmp_path / "app.py").write_text(script)
    report = python("-m", "mypy", "--strict", "app.py", status=1).stdout
    assert re.findall(r"error: .*\[(.*)\]", report) == ["operator", "call-arg", "attr-defined"], report


def test_the_command_runs_without_numpy(python):
    done = python("-X", "importtime", "-m", "tare", "--version")
    assert done.stdout == f"{tare.__version__}\n"
    assert "numpy" not in done.stderr
