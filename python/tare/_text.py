"""Language models."""

import threading
import weakref
from collections.abc import Callable, Sequence
from ctypes import addressof, byref, c_float
from functools import partial
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _structs
from ._arguments import Paths, Progress, StrPath, c_bytes, c_count, c_path, c_string, check_keywords
from ._arrays import as_token_ids
from ._context import Context, Model
from ._fields import read, read_bytes, read_tokens
from ._handles import Handle, address_from
from ._jobs import Job, jobs_of
from ._library import lib
from ._loaded import Loaded
from ._options import Options
from ._records import EncodedChat, Generation, RestoredState, TextInfo, Usage
from ._reply import Reply
from ._requests import ChatOptions, ChatRequest, GenerateOptions, GenerateRequest, Messages, TemplateOptions, c_tokens

T = TypeVar("T")
Tokens = Sequence[int] | NDArray[np.integer[Any]]


class Text(Loaded):
    """A language model, its tokenizer, and the KV cache of one conversation. Threads that share it take turns.

    Always give the whole conversation or sequence: the start that it shares with the last one is not computed again.
    """

    def __init__(
        self,
        path: Model,
        *,
        tokenizer_path: StrPath | None = None,
        context_limit: int | None = None,
        data_files: Paths = (),
        method: str | None = None,
        profile: bool = False,
        progress: Progress | None = None,
        context: Context | None = None,
        **options: Unpack[Options],
    ) -> None:
        """A .pte needs `tokenizer_path`: a tokenizer.json, or its folder."""
        self._options = _structs.sized(
            _structs.TextOptions,
            tokenizer_path=None if tokenizer_path is None else c_path(tokenizer_path, "tokenizer_path"),
            context_limit=c_count(context_limit or 0, "context_limit"),
        )
        super().__init__(path, data_files, method, profile, progress, context, options)
        info = read(TextInfo, lib.tare_text_describe(self._handle))
        self._session = info.session
        self.vocabulary: int = info.vocabulary
        self.context_limit: int = info.context_limit
        self.max_batch: int = info.max_batch
        self.start_token: int | None = info.start_token if info.start_token >= 0 else None
        self.stop_tokens: list[int] = info.stop_tokens
        self._askers: weakref.WeakKeyDictionary[Reply, threading.Thread] = weakref.WeakKeyDictionary()

    def _open(self, model: Handle, options: Any) -> Handle:
        self._options.session = addressof(options)
        return Handle(lib.tare_text_close, lib.tare_text_open_with_options, self._context, model, byref(self._options))

    # ---- Generating ----

    def chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> Reply:
        """Yields the assistant's next reply. No text of a message ever becomes a special token."""
        check_keywords(options, ChatOptions.__annotations__)
        return self._reply(partial(ChatRequest(messages, options).encode, self._handle), GenerateRequest(options))

    def generate(self, prompt: str | Tokens, **options: Unpack[GenerateOptions]) -> Reply:
        """Yields what follows the prompt. One that is text begins with the start token, and stays text."""
        check_keywords(options, GenerateOptions.__annotations__)
        request = GenerateRequest(options)
        if isinstance(prompt, str):
            string = c_string(prompt, "the prompt")
            return self._reply(lambda: EncodedChat(self._encode(string, _structs.ENCODE_START), 0), request)
        tokens = as_token_ids(prompt).tolist()
        return self._reply(lambda: EncodedChat(tokens, 0), request)

    def _reply(self, encode: Callable[[], EncodedChat], request: GenerateRequest) -> Reply:
        generation: Job[Generation] = self._job(lambda job: request.generate(self._handle, encode(), job))
        return Reply(generation, partial(self._begin_reply, threading.current_thread()))

    def _job(self, work: Callable[[Job[T]], T]) -> Job[T]:
        return Job(work, self._queue, partial(lib.tare_text_cancel, self._handle))

    def _begin_reply(self, asker: threading.Thread, reply: Reply) -> None:
        self._give_up_reply()
        self._askers[reply] = asker

    def _begun_replies(self) -> list[Reply]:
        return [reply for reference in self._askers.keyrefs() if (reply := reference()) is not None]

    def _give_up_reply(self) -> None:
        """A thread that moves on has abandoned its last reply, even if a variable still holds it."""
        for reply in self._begun_replies():
            if self._askers[reply] is threading.current_thread():
                reply._interrupt("a later call took the text over; open a Text for each reply that is read at once")

    def cancel(self) -> None:
        """From any thread: ends the reply that is being generated, or makes `logits` or `prefill` raise."""
        for job in jobs_of(self._queue):
            job.stop()

    def close(self) -> None:
        for reply in self._begun_replies():
            reply._interrupt("the text was closed")
        self.cancel()
        super().close()

    # ---- Running ----

    def logits(self, tokens: Tokens, rows: int = 1) -> NDArray[np.float32]:
        """A row for each of the last `rows` tokens, which scores the token after it."""
        arguments = self._handle, c_tokens(tokens), c_count(rows, "rows")

        def run(_: object) -> NDArray[np.float32]:
            address = address_from(lib.tare_text_logits, *arguments)
            return np.array((c_float * self.vocabulary * rows).from_address(address), np.float32)

        self._give_up_reply()
        return self._job(run).wait()

    def prefill(self, tokens: Tokens, *, progress: Progress | None = None) -> None:
        """Runs tokens ahead of time."""
        given = c_tokens(tokens)
        self._give_up_reply()
        self._job(lambda job: lib.tare_text_prefill(self._handle, given, *job.watch(progress))).wait()

    # ---- Tokens ----

    def encode(self, text: str, *, start: bool = False, special: bool = False) -> list[int]:
        """`start` begins with the start token. `special` reads "<|im_end|>" and the like, so is not for users' text."""
        flags = (_structs.ENCODE_START if start else 0) | (_structs.ENCODE_SPECIAL if special else 0)
        return self._queue.run(partial(self._encode, c_string(text, "the text"), flags))

    def _encode(self, string: Any, flags: int) -> list[int]:
        lib.tare_text_encode(self._handle, string, flags, byref(tokens := _structs.Tokens()))
        return read_tokens(tokens)

    def encode_chat(self, messages: Messages, **options: Unpack[TemplateOptions]) -> list[int]:
        check_keywords(options, TemplateOptions.__annotations__)
        return self._queue.run(partial(ChatRequest(messages, options).encode, self._handle)).tokens

    def decode(self, tokens: Tokens) -> str:
        """Bytes that form no character become U+FFFD."""
        return self._queue.run(partial(self._spell, lib.tare_text_decode, c_tokens(tokens))).decode()

    def token_bytes(self, token: int) -> bytes:
        """They may be part of a character."""
        return self._queue.run(partial(self._spell, lib.tare_text_token_bytes, c_count(token, "the token", bits=31)))

    def _spell(self, function: Callable[..., None], tokens: object) -> bytes:
        function(self._handle, tokens, byref(string := _structs.Buffer()))
        return read_bytes(string)

    # ---- The KV cache ----

    @property
    def usage(self) -> Usage:
        return self._queue.run(lambda: read(Usage, lib.tare_text_get_stats(self._handle)))

    def reset(self) -> None:
        """Forgets the last sequence, and frees its keys and values."""
        self._give_up_reply()
        self._queue.run(lambda: lib.tare_text_reset(self._handle))

    def save_state(self, path: StrPath, note: bytes = b"") -> None:
        """The file appears whole or not at all, and replaces only another saved state."""
        arguments = self._handle, c_path(path, "the path"), c_bytes(note, "the note")
        self._queue.run(lambda: lib.tare_text_save_state(*arguments))

    def restore_state(self, path: StrPath) -> RestoredState:
        """A file that is missing, damaged or another model's is no error: the result says why nothing is held."""
        arguments = self._handle, c_path(path, "the path")
        self._give_up_reply()
        return self._queue.run(lambda: read(RestoredState, address_from(lib.tare_text_restore_state, *arguments)))
