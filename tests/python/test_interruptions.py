"""Threads, Ctrl-C, forks and exits."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tare
from tare import _jobs

HELLO = [{"role": "user", "content": "Hello"}]
LONG_PROMPT = [1] * 130_000  # of minutes, if it were not stopped


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A process that a shell starts in the background ignores it."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def press_ctrl_c(*_):
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait(60)


def fail(*_):
    raise KeyError("of the callback")


def once_working(action):
    """On another thread, which also shows that the work does not hold the GIL."""

    def watch():
        while not _jobs._working:
            threading.Event().wait(0.001)
        action()

    threading.Thread(target=watch, daemon=True).start()


@pytest.mark.parametrize("call", ["load", "import", "pack", "prefill", "generate"])
@pytest.mark.parametrize(
    ("progress", "error"),
    [(press_ctrl_c, KeyboardInterrupt), (fail, KeyError), (lambda *_: False, tare.CancelledError)],
)
def test_a_stopped_call_leaves_nothing(gated, checkpoint, text, tmp_path, call, progress, error):
    calls = {
        "load": lambda: tare.Session(gated, progress=progress),
        "import": lambda: tare.import_model(checkpoint, tmp_path / "out.tare", progress=progress),
        "pack": lambda: tare.pack(gated, tmp_path / "out.tare", progress=progress),
        "prefill": lambda: text.prefill(LONG_PROMPT, progress=progress),
        "generate": lambda: text.generate(LONG_PROMPT, progress=progress).result,
    }
    if (call, error) == ("generate", tare.CancelledError):
        assert calls[call]().ending == "cancelled"
    else:
        with pytest.raises(error):
            calls[call]()
    assert list(tmp_path.iterdir()) == []
    assert text.chat(HELLO, max_tokens=1).result.ending == "max_tokens"


@pytest.mark.parametrize("call", ["logits", "prefill", "generate"])
def test_ctrl_c_stops_a_prompt(text, call):
    once_working(lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        list(getattr(text, call)(LONG_PROMPT))
    assert text.usage.held_tokens < len(LONG_PROMPT)


def test_ctrl_c_cancels_a_run(gated, monkeypatch):
    session, x, failures = tare.Session(gated), np.ones((2, 64), "f4"), []
    run = tare._library.lib.tare_session_run

    def run_after_ctrl_c(*arguments):
        (job,) = _jobs._working
        os.kill(os.getpid(), signal.SIGINT)
        while not job._stopped:
            threading.Event().wait(0.001)
        with pytest.raises(tare.CancelledError) as caught:
            run(*arguments)
        failures.append(caught)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tare._library.lib, "tare_session_run", run_after_ctrl_c)
        session.run(x)
    assert len(failures) == 1
    np.testing.assert_array_equal(session.run(x)[0], tare.Session(gated).run(x)[0])


def test_threads_share_a_session(gated):
    session, random = tare.Session(gated), np.random.default_rng(0)
    inputs = [random.standard_normal((random.integers(1, 41), 64), np.float32) for _ in range(200)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(session.run, inputs))
    for x, (y,) in zip(inputs, outputs, strict=True):
        np.testing.assert_array_equal(y, session.run(x)[0])


def test_threads_share_a_text(text):
    def reply(number):
        return "".join(text.generate([number + 1], max_tokens=12))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(reply, range(16))) == list(map(reply, range(16)))


def test_an_unread_reply_neither_blocks_another_thread_nor_loses_text(text):
    def reply():
        return text.chat(HELLO, grammar='root ::= "one two three"')

    first = next(paused := reply())
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: "".join(reply())).result() == first + "".join(paused) == "one two three"


def test_the_interpreter_exits_with_calls_under_way(python, language_model):
    script = """
import sys, threading, tare
paused = tare.Text(sys.argv[1], threads=2).generate("a", grammar='root ::= "a" root')
next(paused)
busy, begun = tare.Text(sys.argv[1]), threading.Event()
threading.Thread(target=lambda: busy.prefill([1] * 130_000, progress=lambda *_: begun.set()), daemon=True).start()
begun.wait()
"""
    assert python("-c", script, language_model).stderr == ""


def test_a_forked_child_uses_what_was_idle_and_refuses_what_was_not(python, language_model):
    script = """
import os, sys, tare
idle, busy = tare.Text(sys.argv[1], threads=2), tare.Text(sys.argv[1], threads=2)
expected = idle.generate("a", max_tokens=5).result.tokens
paused = busy.generate("a", grammar='root ::= "one two three"')
first = next(paused)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0 and first + "".join(paused) == "one two three"
else:
    assert idle.generate("a", max_tokens=5).result.tokens == expected
    for call in (lambda: busy.encode("a"), lambda: next(paused)):
        try:
            call()
        except tare.Error as error:
            print(error)
"""
    assert python("-c", script, language_model).stdout.count("this process was forked") == 2
