"""Arrays and tensors as the buffers of a run. One is copied only if its layout, byte order or type must change."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import BadArgumentError, BadTypeError
from ._records import Port

Array = NDArray[Any]

# NumPy has no bfloat16. Under this type an array's bits are not taken for numbers.
_BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
_DTYPES: dict[str, np.dtype[Any]] = {
    "fp16": np.dtype(np.float16),
    "fp32": np.dtype(np.float32),
    "fp64": np.dtype(np.float64),
    "bf16": _BFLOAT16,
    "int16": np.dtype(np.int16),
    "int32": np.dtype(np.int32),
    "int64": np.dtype(np.int64),
    "qint8": np.dtype(np.int8),
    "quint8": np.dtype(np.uint8),
    "qint32": np.dtype(np.int32),
    "bool": np.dtype(np.bool_),
}

_DL_UINT, _DL_BFLOAT = 1, 4  # DLDataTypeCode
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _DLTensorStart(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


class _Relabelled:
    """A DLPack tensor that says it holds unsigned integers if it holds bfloat16, which NumPy would refuse."""

    def __init__(self, tensor: Any) -> None:
        self._capsule = tensor.__dlpack__()
        header = _DLTensorStart.from_address(_capsule_pointer(self._capsule, b"dltensor"))
        self.is_bfloat16 = header.type_code == _DL_BFLOAT
        if self.is_bfloat16:
            header.type_code = _DL_UINT

    def __dlpack__(self, **_: object) -> Any:
        return self._capsule


def _from_dlpack(tensor: Any, what: str) -> Array:
    # PyTorch does not export a tensor that needs gradients, and exports a lazily negated one without its sign.
    if hasattr(tensor, "resolve_neg"):
        tensor = tensor.detach().resolve_neg()
    try:
        try:
            return np.from_dlpack(tensor)
        except (BufferError, RuntimeError):
            relabelled: Any = _Relabelled(tensor)
            if not relabelled.is_bfloat16:
                raise
            return np.from_dlpack(relabelled).view(_BFLOAT16)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise BadTypeError(f"{what} cannot be read as a tensor in the CPU's memory: {error}") from error


def _from_python(value: Any, dtype: np.dtype[Any], what: str) -> Array:
    """Python's numbers have no width, so they take the model's."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in {"f": "fiub", "b": "b"}.get(dtype.kind, "iub") or array.size == 0:
            return np.array(array.tolist(), dtype)  # from a list, an integer that is too large is an error
    except (OverflowError, ValueError) as error:
        raise BadArgumentError(f"{what} is not an array of {dtype}: {error}") from error
    return array


def _round_to_bfloat16(floats: Array) -> Array:
    """To the nearest, and from a tie to even."""
    bits = floats.view(np.uint32).astype(np.uint64)
    rounded = np.where(np.isnan(floats), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
    return rounded.astype(np.uint16).view(_BFLOAT16)


def as_input(value: Any, port: Port, what: str) -> Array:
    """An array of the port's type, in any layout."""
    wanted = _DTYPES[port.type]
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        array = _from_dlpack(value, what)
    elif isinstance(value, int | float | list | tuple):
        array = _from_python(value, np.dtype(np.float32) if wanted is _BFLOAT16 else wanted, what)
    else:
        array = np.asarray(value)
    if array.dtype == wanted:
        return array

    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype.name in ("bfloat16", "void16"):  # of ml_dtypes, and what a .npy file makes of that
        array = array.view(_BFLOAT16)
    if wanted is _BFLOAT16 and array.dtype == np.float32:
        array = _round_to_bfloat16(array)
    if array.dtype != wanted:
        found, needed = ("bfloat16" if dtype == _BFLOAT16 else dtype for dtype in (array.dtype, wanted))
        raise BadTypeError(f"{what} is {found}, but the model expects {needed}")
    return array


def to_buffer(array: Array, port: Port) -> Array:
    return np.ascontiguousarray(array.transpose(port.dim_order))


def new_buffer(port: Port) -> Array:
    return np.empty([port.shape[axis] for axis in port.dim_order], _DTYPES[port.type])


def from_buffer(buffer: Array, port: Port) -> Array:
    if port.type == "bf16":
        bits = buffer.view(np.uint16).astype(np.uint32)
        bits <<= 16
        buffer = bits.view(np.float32)
    return buffer.transpose([port.dim_order.index(axis) for axis in range(buffer.ndim)])


def as_token_ids(tokens: Any) -> NDArray[np.int32]:
    """A copy, of any sequence of integers."""
    given = np.asarray(tokens)
    if given.ndim != 1 or (given.size != 0 and given.dtype.kind not in "iu"):
        raise BadTypeError(f"tokens must be one sequence of integers, not {given.dtype} of shape {given.shape}")
    ids = given.astype(np.int32)
    if (wrapped := given[ids != given]).size != 0:
        raise BadArgumentError(f"the model has no token {wrapped[0]}")
    return ids
