"""tare/text.h, through ctypes."""

import ctypes
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_int32, c_size_t, c_uint64, c_void_p

import numpy as np

START, SPECIAL = 1, 2


class File(Structure):
    _fields_ = (("kind", c_int), ("descriptor", c_int), ("path", c_char_p), ("offset", c_uint64), ("length", c_uint64))


class Tokens(Structure):
    _fields_ = (("ids", POINTER(c_int32)), ("count", c_size_t))


class String(Structure):
    _fields_ = (("data", POINTER(ctypes.c_char)), ("size", c_size_t))


class Message(Structure):
    _fields_ = (("role", c_char_p), ("content", String))


def string(text):
    data = text.encode() if isinstance(text, str) else text
    return String(ctypes.create_string_buffer(data), len(data))


def tokens(ids):
    return Tokens((c_int32 * len(ids))(*ids), len(ids))


class TextError(Exception):
    pass


class Text:
    def __init__(self, library, model_path, tokenizer=None):
        self.library = ctypes.CDLL(library)
        self.library.tare_last_error.restype = c_char_p
        self.library.tare_text_describe.restype = POINTER(c_size_t)
        context, model, self.handle = c_void_p(), c_void_p(), c_void_p()
        self.call("context_create", None, byref(context))
        self.call("model_open", File(1, -1, bytes(model_path)), None, c_size_t(0), byref(model))
        if tokenizer is None:
            self.call("text_open", context, model, None, byref(self.handle))
        else:
            self.call("text_open_with_tokenizer", context, model, bytes(tokenizer), None, byref(self.handle))
        self.library.tare_model_close(model)
        self.library.tare_context_close(context)

    def __del__(self):
        self.library.tare_text_close(self.handle)

    def call(self, name, *arguments):
        if getattr(self.library, f"tare_{name}")(*arguments) != 0:
            raise TextError(self.library.tare_last_error().decode())

    def encode(self, text, flags=START | SPECIAL):
        self.call("text_encode", self.handle, string(text), flags, byref(found := Tokens()))
        return found.ids[: found.count]

    def encode_chat(self, *messages):
        listed = (Message * len(messages))(*(Message(role.encode(), string(text)) for role, text in messages))
        self.call("text_encode_chat", self.handle, listed, c_size_t(len(listed)), byref(found := Tokens()))
        return found.ids[: found.count]

    def decode(self, ids):
        self.call("text_decode", self.handle, tokens(ids), byref(found := String()))
        return found.data[: found.size].decode()

    def reset(self):
        self.library.tare_text_reset(self.handle)

    def logits(self, ids, rows):
        self.call("text_logits", self.handle, tokens(ids), c_size_t(rows), byref(found := POINTER(ctypes.c_float)()))
        return np.ctypeslib.as_array(found, (rows, self.library.tare_text_describe(self.handle)[0])).copy()
