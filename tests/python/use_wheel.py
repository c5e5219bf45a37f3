"""Run by scripts/test-wheel on an installed wheel, beside a case and a language model."""

import json
import sys
from pathlib import Path

import numpy as np

import tare

package = Path(tare.__file__).parent
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").exists() and (package / "__init__.pyi").exists()

tare.pack("case/model.pte", "packed.tare")
(found,) = tare.Session("packed.tare").run(np.load("case/run0_in0.npy"))
expected = np.load("case/run0_out0.npy")
tolerance = json.loads(Path("case/case.json").read_text())["tolerance"]
assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)

reply = tare.Text("version1.tare").chat([{"role": "user", "content": "Hi"}], json_schema={"type": "boolean"})
assert "".join(reply) in ("true", "false")

for executorch in sys.argv[1:]:  # the folder of its libraries, which are all that install() loads
    Path("executorch").symlink_to(executorch)
    Path("executorch-0.dist-info").mkdir()
    Path("executorch-0.dist-info/METADATA").write_text(f"Name: executorch\nVersion: {tare.executorch.VERSION}\n")
    tare.executorch.install()
    assert tare.executorch.stats().payloads == 0
