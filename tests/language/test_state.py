"""What a model keeps of a conversation: going back, its limits, and saving it."""

import json
import random
import subprocess

import numpy as np
import pytest

from folders import CHECKPOINTS, read_tensors, write_tensors
from text_library import CONTEXT_FULL, UNSUPPORTED, TextError

STATEFUL = ["qwen2", "gemma3", "lfm2", "mistral", "phi3"]
TOKENS = np.random.default_rng(0).integers(3, 320, size=1500).tolist()


@pytest.mark.parametrize("name", STATEFUL[1:])
def test_any_step_back_gives_the_same_bits(open_text, folder_of, name):
    text, rng = open_text(folder_of(name)), random.Random(0)
    whole, short = text.logits(TOKENS, 1500), text.logits(TOKENS[:32], 32)
    assert (name == "phi3") != np.array_equal(short, whole[:32])
    end = 1500
    for _ in range(60):
        end = min(max(end + rng.choice([1, 1, -1, 30, -64, 200, -257, 700, -900]), 1), 1500)
        text.logits([*TOKENS[: end - 1], 7, 7], 1)
        assert np.array_equal(text.logits(TOKENS[:end], 1)[0], (short if end <= 32 else whole)[end - 1]), end


@pytest.mark.parametrize(("name", "after_a_long_step"), [("gemma3", 0), ("lfm2", 448), ("phi3", 499)])
def test_a_short_step_back_is_free(open_text, folder_of, name, after_a_long_step):
    text = open_text(folder_of(name))
    text.logits(TOKENS, 1)
    assert text.generate(TOKENS[:1245], max_tokens=1).reused_tokens == 1244
    assert text.generate(TOKENS[:500], max_tokens=1).reused_tokens == after_a_long_step


def test_a_context_limit_bounds_memory_and_has_its_own_error(open_text, folder):
    token_bytes = 2 * 2 * 2 * 32  # layers, keys and values, fp16, their width
    text = open_text(folder, context_limit=64)
    assert (text.info.context_limit, text.stats().max_state_bytes) == (64, 64 * token_bytes)
    text.logits(TOKENS[:20], 1)
    assert (text.stats().held_tokens, text.stats().state_bytes) == (20, 32 * token_bytes)
    assert text.generate(TOKENS[:63]).ending == "context full"
    for opened, status in [(text, CONTEXT_FULL), (open_text(folder), UNSUPPORTED)]:
        with pytest.raises(TextError, match="context limit") as raised:
            opened.generate(TOKENS[:513])
        assert raised.value.status == status
    assert open_text(folder, context_limit=9999).info.context_limit == 512


def test_a_window_bounds_memory(tare, open_text, folder_of):
    text = open_text(folder_of("mistral"))
    text.logits(TOKENS * 2, 1)
    text.save_state(tare.folder / "state")
    held = (tare.folder / "state").stat().st_size - 4 * 3000 - 200  # less the tokens and the headers
    assert held <= text.stats().state_bytes == text.stats().max_state_bytes == 544 * 256


@pytest.mark.parametrize("name", STATEFUL)
@pytest.mark.parametrize("length", [1, 20, 500])
def test_a_restored_state_goes_on_as_the_saved_one(tare, open_text, folder_of, name, length):
    folder, path = folder_of(name), tare.folder / "state"
    saver = open_text(folder)
    saver.logits(TOKENS[:length], 1)
    saver.save_state(path, b"a note")
    for shared in (length, length * 2 // 3):
        text, prompt = open_text(folder), [*TOKENS[:shared], 1, 2]
        assert text.restore_state(path) == (length, "", b"a note")
        found = text.generate(prompt, max_tokens=1)
        assert found.reused_tokens == shared or (name == "lfm2" and found.reused_tokens == shared // 64 * 64)
        assert np.array_equal(text.logits(prompt, 1), saver.logits(prompt, 1))
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["gemma3", "lfm2"])
def test_any_damage_is_recomputed(tare, open_text, folder_of, name):
    text, path, rng = open_text(folder_of(name)), tare.folder / "state", random.Random(0)
    wanted = text.logits(TOKENS[:70], 1)
    text.save_state(path)
    whole = path.read_bytes()
    places = [*range(72), *range(360, 384), *rng.sample(range(len(whole) - 8), 40)]
    flipped = [whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :] for at in places]
    for damaged in [*flipped, whole[:-1], whole[:100], whole[:3], b"", whole + b"x", bytes(len(whole))]:
        path.write_bytes(damaged)
        held, reason, _ = text.restore_state(path)
        assert (held, str(path) in reason) == (0, True)
        assert np.array_equal(text.logits(TOKENS[:70], 1), wanted)
        text.save_state(path)
        assert path.read_bytes() == whole


def test_another_models_state_is_recomputed_but_keeps_its_note(tare, open_text, folder):
    text, path = open_text(folder), tare.folder / "state"
    assert text.restore_state(path)[0] == 0
    text.logits(TOKENS[:70], 1)
    text.save_state(path, b"messages")
    assert open_text(folder, context_limit=69).restore_state(path)[::2] == (0, b"messages")
    tensors = read_tensors(folder)
    tensors["model.layers.1.self_attn.v_proj.weight"][0, 0] += 0.25
    write_tensors(folder, tensors)
    held, reason, note = open_text(folder).restore_state(path)
    assert (held, "another model" in reason, note) == (0, True, b"messages")


def test_the_command_reads_and_writes_it(tare, open_text, folder):
    open_text(folder)
    command = ["generate", "text.tare", "--chat", "--system", "It's the user. " * 9, "--max-tokens", "9", "--prompt"]
    first = tare.json(*command, "One", "--state", "s")
    restored, fresh = tare.json(*command, "Two", "--state", "s"), tare.json(*command, "Two")
    assert (first["reused_tokens"], restored["tokens"]) == (0, fresh["tokens"])
    assert restored["reused_tokens"] > 40
    model = (tare.folder / "text.tare").read_bytes()
    assert "left as it is" in tare(*command, "One", "--state", "text.tare").stderr
    assert (tare.folder / "text.tare").read_bytes() == model

    # A file that may not grow stands for a full disk.
    before = (tare.folder / "s").read_bytes()
    limited = [
        "bash",
        "-c",
        'trap "" XFSZ; ulimit -f 4; exec "$@"',
        "",
        tare.program,
        *command,
        "Three",
        "--state",
        "s",
    ]
    done = subprocess.run([*limited, "--no-cache"], cwd=tare.folder, capture_output=True)
    assert (done.returncode, b"cannot save the state" in done.stderr) == (1, True)
    assert [path.read_bytes() for path in tare.folder.glob("s*")] == [before]


def test_a_state_of_format_version_1_keeps_its_note(open_text, folder):
    note = open_text(folder).restore_state(CHECKPOINTS.parent / "version1.state")[2]
    assert json.loads(note)[0] == {"role": "user", "content": "Hello"}
