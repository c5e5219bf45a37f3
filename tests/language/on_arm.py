"""The importer and the text library on Arm, where `char` is unsigned and multiplications may fuse with additions.

scripts/test-arm runs it, since it needs both builds: `tare` is then the Arm command, and `host_tare` this machine's.
"""

import json

import jsonschema
import numpy as np
import pytest

import reference_jinja
from folders import CHECKPOINTS, edit_json, read_tensors, write_tensors
from gguf_files import Type, write_gguf
from test_architectures import NAMES
from test_encodings import KINDS, random_blocks, wide  # noqa: F401 (a fixture)
from test_grammars import PERSON
from test_jinja import OUTPUTS, STATEMENTS, VARIABLES, WHITE_SPACE
from test_tokenizer import PIECES, install, install_pieces, texts


@pytest.fixture
def assert_same_import(tare, host_tare):
    assert tare.arm_launcher, "TARE_ARM_BUILD is not set"

    def assert_same_import(source, *options):
        tare("import", source, "-o", "arm.tare", "--target", "neon_i8mm", *options)
        host_tare("import", source, "-o", "host.tare", "--target", "neon_i8mm", *options)
        assert (tare.folder / "arm.tare").read_bytes() == (tare.folder / "host.tare").read_bytes()

    return assert_same_import


@pytest.mark.parametrize("name", NAMES)
def test_each_architecture_imports_to_the_same_bytes(assert_same_import, folder_of, name):
    assert_same_import(folder_of(name))


@pytest.mark.parametrize("options", [[], ["--weights", "qb4"], ["--weights", "qb8"], ["--weights", "qc8"]])
def test_each_quantizer_gives_the_same_bytes(assert_same_import, wide, options):  # noqa: F811
    noise = np.random.default_rng(0).normal
    write_tensors(wide, {name: noise(size=t.shape).astype(np.float32) for name, t in read_tensors(wide).items()})
    assert_same_import(wide, *options)


@pytest.mark.parametrize("kind", KINDS.split())
def test_each_gguf_encoding_gives_the_same_bytes(assert_same_import, wide, kind):  # noqa: F811
    """A router's weights are decoded, and the embedding keeps its encoding where Tare has it."""
    rows = {"blk.1.ffn_gate_inp.weight": 4, "token_embd.weight": 320}
    replace = {name: (random_blocks(Type[kind], count), Type[kind]) for name, count in rows.items()}
    assert_same_import(write_gguf(wide, wide / "m.gguf", replace=replace))


@pytest.mark.parametrize("style", ["smollm", "llama3", "qwen2", "llama2", "gemma"])
def test_tokens_are_those_of_hugging_face(tare, folder, style):
    theirs = (install_pieces if style in ("llama2", "gemma") else install)(style, folder)
    tensors = read_tensors(folder)
    write_tensors(
        folder, tensors | {"model.embed_tokens.weight": np.tile(tensors["model.embed_tokens.weight"], (3, 1))}
    )
    edit_json(folder / "config.json", vocab_size=960)
    prompt = "".join([*PIECES, *texts(1, 3)])
    (tare.folder / "prompt.txt").write_bytes(prompt.encode())
    tare("import", folder, "-o", "m.tare")
    report = tare.json("generate", "m.tare", "--prompt-file", "prompt.txt", "--max-tokens", "1")
    assert report["prompt_tokens"] == theirs.encode(prompt).ids


@pytest.mark.parametrize("templates", [WHITE_SPACE, STATEMENTS, OUTPUTS], ids=["space", "statements", "expressions"])
@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_templates_render_as_in_python(tare, open_text, folder, templates):
    """The template compares, since the emulator would take long over so long a prompt."""
    rendering = "{% set found %}" + "|".join(templates) + "{% endset %}"
    variables = VARIABLES | {"wanted": reference_jinja.render(rendering + "{{ found }}", **VARIABLES)}
    (folder / "chat_template.jinja").write_bytes((rendering + "{{ 'same' if found == wanted else 'other' }}").encode())
    text = open_text(folder)
    flags = [f"--template-var={name}={json.dumps(value)}" for name, value in variables.items()]
    report = tare.json("generate", "text.tare", "--chat", "--prompt", "a", "--max-tokens", "1", *flags)
    assert text.decode(report["prompt_tokens"]) == "same"


def test_a_seed_gives_the_same_text(tare, host_tare, folder):
    """So hot that the logits' last bits do not decide. Most of the tokens are bytes of broken characters."""
    tare("import", folder, "-o", "m.tare")
    command = ["generate", "m.tare", "--prompt", "Für", "--temperature", "1000", "--seed", "7", "--max-tokens", "100"]
    arm, host = tare.json(*command), host_tare.json(*command)
    assert (arm["tokens"], arm["text"]) == (host["tokens"], host["text"])
    assert max(map(ord, arm["text"])) > 127


@pytest.mark.parametrize("seed", "123")
def test_output_keeps_to_a_schema_beyond_ascii(tare, folder, seed):
    schema = {"prefixItems": [PERSON, {"enum": ["é\n", "中文"]}], "items": False, "minItems": 2, "type": "array"}
    (tare.folder / "schema.json").write_text(json.dumps(schema))
    tare("import", folder, "-o", "m.tare")
    flags = ["--json-schema", "schema.json", "--temperature", "2", "--seed", seed]
    jsonschema.validate(json.loads(tare("generate", "m.tare", "--chat", "--prompt", "Who?", *flags).stdout), schema)


def test_a_chat_goes_on_from_its_saved_state(tare):
    command = ["chat", CHECKPOINTS.parent / "version2_gemma3.tare", "--max-tokens", "5", "--json"]
    both_turns = tare(*command, stdin="Hello\n中\n").stdout
    first_turn = tare(*command, "--state", "s", stdin="Hello\n").stdout
    assert json.loads(first_turn)["reused_tokens"] == 0
    resumed = json.loads(tare(*command, "--state", "s", stdin="中\n").stdout)
    second = json.loads(both_turns[json.JSONDecoder().raw_decode(both_turns)[1] :])
    assert (resumed["prompt_tokens"], resumed["tokens"]) == (second["prompt_tokens"], second["tokens"])
    assert resumed["reused_tokens"] > 0
