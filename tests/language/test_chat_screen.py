"""Progress, cancellation and `tare chat`."""

import json
import signal
import subprocess
import threading

import numpy as np
import pytest

from folders import edit_json
from text_library import CANCELLED, TextError

TOKENS = np.random.default_rng(0).integers(3, 320, size=500).tolist()


@pytest.fixture
def text(open_text, folder):
    return open_text(folder, profile=True)


def test_progress_counts_what_must_be_run(text):
    text.logits(TOKENS[:100], 1)
    told = []
    found = text.generate(TOKENS, max_tokens=3, on_progress=lambda *counts: told.append(counts) is None)
    done = [count for count, _ in told]
    assert (told[0], told[-1], found.reused_tokens) == ((0, 400), (400, 400), 100)
    assert done == sorted(set(done))
    assert max(np.diff(done)) < 40


@pytest.mark.parametrize("name", ["qwen2", "gemma3", "lfm2", "phi3"])
def test_a_cancel_from_another_thread_ends_a_prompt_within_its_batch(open_text, folder_of, name):
    text = open_text(folder_of(name))
    wanted, told = text.logits(TOKENS, 1), []

    def cancel_late(done, _):
        told.append(done)
        if done > 300:
            thread = threading.Thread(target=text.cancel)
            thread.start()
            thread.join()
        return True

    text.reset()
    found = text.generate(TOKENS, on_progress=cancel_late)
    assert (found.ending, found.tokens, told[-1] < 340) == ("cancelled", [], True)
    with pytest.raises(TextError) as raised:
        text.prefill(TOKENS, lambda done, _: done < 100)
    assert raised.value.status == CANCELLED
    text.cancel()  # between calls it does nothing
    assert text.generate(TOKENS, max_tokens=1).reused_tokens == 256
    assert np.array_equal(text.logits(TOKENS, 1), wanted)


def test_a_cancelled_reply_keeps_its_tokens_and_can_go_on(text):
    whole, seen = text.generate(TOKENS[:9], max_tokens=9).tokens, []

    def cancel_at_third(token):
        seen.append(token)
        if len(seen) == 3:
            text.cancel()
        return True

    begun = text.generate(TOKENS[:9], on_token=cancel_at_third)
    assert (begun.ending, begun.tokens) == ("cancelled", whole[:3])
    assert text.generate(TOKENS[:9] + begun.tokens, max_tokens=6).tokens == whole[3:]


def test_the_stop_token_is_told(open_text, folder, text):
    first = text.generate(TOKENS[:9], max_tokens=1)
    edit_json(folder / "generation_config.json", eos_token_id=first.tokens)
    assert (first.stop_token, open_text(folder).generate(TOKENS[:9]).stop_token) == (-1, first.tokens[0])


def test_timings_add_up_over_a_call(text):
    totals = []
    text.generate(TOKENS[:9], max_tokens=9, on_token=lambda _: totals.append(text.profiled_nanoseconds()) is None)
    assert totals == sorted(set(totals))
    text.prefill(TOKENS, lambda done, _: done > 0 or totals.append(text.profiled_nanoseconds()) is None)
    assert totals[-1] == 0


def run(tare, *arguments, given):
    done = subprocess.run(
        [tare.program, *arguments], cwd=tare.folder, env=tare.environment, input=given, capture_output=True
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def reports(tare, given, *flags):
    status, output, errors = run(tare, "chat", "text.tare", "--json", "--max-tokens", "5", *flags, given=given)
    assert status == 0, errors
    return json.loads("[" + output.replace("}\n{", "},{") + "]")


def test_a_prompt_from_a_file_or_standard_input(tare, text):
    prompt, command = "It's\nthe ü\n", ["generate", "text.tare", "--max-tokens", "1"]
    (tare.folder / "prompt.txt").write_text("\ufeff" + prompt)
    assert tare.json(*command, "--prompt-file", "prompt.txt")["prompt_tokens"] == text.encode(prompt)
    assert json.loads(run(tare, *command, "--json", given=prompt.encode())[1])["prompt_tokens"] == text.encode(prompt)
    assert "the prompt is empty" in run(tare, *command, given=b"")[2]


def test_chat_remembers_turns_even_across_launches(tare, text):
    first, second = reports(tare, b"One\r\n\nTwo\n", "--system", "S")
    chat = [("system", "S"), ("user", "One"), ("assistant", first["text"]), ("user", "Two")]
    assert second["prompt_tokens"] == text.encode_chat(*chat)
    assert second["reused_tokens"] >= len(first["prompt_tokens"])
    reports(tare, b"One\n", "--system", "S", "--state", "s")
    (resumed,) = reports(tare, b"Two\n", "--system", "S", "--state", "s")
    assert [resumed[key] for key in ("tokens", "reused_tokens")] == [second[key] for key in ("tokens", "reused_tokens")]


def test_chat_drops_old_turns_and_survives_a_bad_line(tare, text):
    assert all(len(report["prompt_tokens"]) <= 75 for report in reports(tare, b"Hello\n" * 9, "--context", "80"))
    status, output, errors = run(
        tare, "chat", "text.tare", "--json", "--max-tokens", "1", given=b"\xff\n" + b"1" * 600 + b"\nHi\n"
    )
    assert (status, "not UTF-8" in errors, "context limit" in errors) == (1, True, True)
    assert json.loads(output)["prompt_tokens"] == text.encode_chat(("user", "Hi"))


def test_ctrl_c_stops_the_reply_and_not_the_chat(tare, open_text, folder):
    edit_json(folder / "config.json", max_position_embeddings=1 << 20)
    open_text(folder)
    command = [tare.program, "chat", "text.tare", "--max-tokens", "999999", "--no-cache", "--state", "s"]
    with subprocess.Popen(command, cwd=tare.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as chat:
        chat.stdin.write(b"Hi\n")
        assert chat.stdout.read(1)
        chat.send_signal(signal.SIGINT)
        chat.communicate(timeout=60)
    assert chat.returncode == 0
    assert [message["role"] for message in json.loads(open_text(folder).restore_state(tare.folder / "s")[2])] == [
        "user",
        "assistant",
    ]
