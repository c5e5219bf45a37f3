"""The functions of the C API. ctypes releases the GIL around each, and a failed status becomes an exception."""

from collections.abc import Callable, Iterator
from ctypes import CDLL, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64
from ctypes import c_void_p as pointer
from functools import cached_property
from itertools import count, takewhile
from typing import Any

from ._errors import error_for
from ._files import native_file
from ._structs import File, String, Tokens


class StatusCode(c_int):
    """A tare_status."""


class Library:
    """Loads a shared library at the first use of a function. A prototype is its result and then its arguments."""

    def __init__(self, find: Callable[[], str], last_error: str, /, **prototypes: tuple[Any, ...]) -> None:
        self._find, self._last_error = find, last_error
        self.prototypes = {last_error: (c_char_p,), **prototypes}

    @cached_property
    def loaded(self) -> CDLL:
        return CDLL(self._find())

    def __getattr__(self, name: str) -> Any:
        if name not in self.prototypes:
            raise AttributeError(name)
        function: Any = self.loaded[name]
        function.restype, *function.argtypes = self.prototypes[name]
        if function.restype is StatusCode:
            function.errcheck = self._check
        setattr(self, name, function)
        return function

    def _check(self, status: StatusCode, *_: object) -> None:
        if status.value != 0:
            raise error_for(status.value, getattr(self, self._last_error)().decode(errors="replace"))


def listed(item_at: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    """The results of a function that takes an index last, and gives NULL past the end."""
    return takewhile(bool, (item_at(*arguments, index) for index in count()))


lib = Library(
    lambda: native_file("libtare_python.so"),
    "tare_last_error",
    tare_version=(c_char_p,),
    tare_type_name=(c_char_p, c_int),
    tare_set_option=(StatusCode, pointer, pointer, c_char_p, c_char_p),
    tare_set_options_from_environment=(StatusCode, pointer, pointer),
    tare_context_create=(StatusCode, pointer, pointer),
    tare_context_close=(None, pointer),
    tare_context_threads=(c_size_t, pointer),
    tare_context_release_memory=(StatusCode, pointer),
    tare_cache_describe=(StatusCode, pointer, pointer),
    tare_cache_verify=(StatusCode, pointer),
    tare_cache_prune=(StatusCode, pointer, c_uint64),
    tare_cache_clear=(StatusCode, pointer),
    tare_cache_fill=(StatusCode, pointer, pointer, pointer),
    tare_model_open=(StatusCode, File, pointer, c_size_t, pointer),
    tare_model_close=(None, pointer),
    tare_model_method=(c_char_p, pointer, c_size_t),
    tare_model_describe=(StatusCode, pointer, pointer),
    tare_pack_target=(c_char_p, c_size_t),
    tare_model_pack=(StatusCode, pointer, pointer, c_char_p, pointer),
    tare_model_unpack=(StatusCode, pointer, pointer, pointer, c_size_t, pointer),
    tare_model_verify=(StatusCode, pointer, pointer),
    tare_import_model=(StatusCode, pointer, c_char_p, c_char_p, pointer, pointer),
    tare_import_report_close=(None, pointer),
    tare_session_open=(StatusCode, pointer, pointer, pointer, pointer),
    tare_session_close=(None, pointer),
    tare_session_input=(pointer, pointer, c_size_t),
    tare_session_output=(pointer, pointer, c_size_t),
    tare_session_resize=(StatusCode, pointer, pointer, c_size_t),
    tare_session_run=(StatusCode, pointer, pointer, c_size_t, pointer, c_size_t),
    tare_session_watch_runs=(None, pointer, pointer, pointer),
    tare_session_state=(pointer, pointer),
    tare_session_reset=(StatusCode, pointer),
    tare_session_save_state=(StatusCode, pointer, c_char_p, String),
    tare_session_restore_state=(StatusCode, pointer, c_char_p, pointer),
    tare_session_stats=(pointer, pointer),
    tare_session_describe_graph=(StatusCode, pointer, pointer),
    tare_session_audit=(pointer, pointer, c_size_t),
    tare_session_timing=(pointer, pointer, c_size_t),
    tare_session_kind_timing=(pointer, pointer, c_size_t),
    tare_session_sum_timings=(None, pointer),
    tare_text_open_with_options=(StatusCode, pointer, pointer, pointer, pointer),
    tare_text_close=(None, pointer),
    tare_text_describe=(pointer, pointer),
    tare_text_get_stats=(pointer, pointer),
    tare_text_encode=(StatusCode, pointer, String, c_uint, pointer),
    tare_text_decode=(StatusCode, pointer, Tokens, pointer),
    tare_text_token_bytes=(StatusCode, pointer, c_int, pointer),
    tare_text_encode_chat_with_options=(StatusCode, pointer, pointer, c_size_t, pointer, pointer),
    tare_text_logits=(StatusCode, pointer, Tokens, c_size_t, pointer),
    tare_text_prefill=(StatusCode, pointer, Tokens, pointer, pointer),
    tare_text_generate=(StatusCode, pointer, Tokens, pointer, pointer),
    tare_text_cancel=(None, pointer),
    tare_text_reset=(None, pointer),
    tare_text_save_state=(StatusCode, pointer, c_char_p, String),
    tare_text_restore_state=(StatusCode, pointer, c_char_p, pointer),
    tare_grammar_from_json_schema=(StatusCode, pointer, String, pointer),
    tare_grammar_from_gbnf=(StatusCode, pointer, String, pointer),
    tare_grammar_close=(None, pointer),
    tare_python_keep_going=(c_bool, pointer, c_uint64, c_uint64),
)
