"""What Tare tells. Each record is a copy of the C struct that it names, whose header explains the fields."""

from ctypes import c_int, c_uint32, c_void_p
from typing import Annotated, Literal

from ._fields import (
    Bool,
    Bytes,
    Dims,
    Double,
    Field,
    Float,
    Int32,
    Name,
    OptionalName,
    Size,
    TokenIds,
    TypeName,
    Uint64,
    Utf8,
    list_of,
    record,
)

Ending = Literal["stop_token", "max_tokens", "context_full", "stop_string", "cancelled", "grammar"]
# By tare_ending. Here a callback ends a generation only to cancel it.
ENDINGS = ("stop_token", "max_tokens", "context_full", "cancelled", "stop_string", "cancelled", "grammar")


def _set_bits(mask: int) -> tuple[int, ...]:
    return tuple(bit for bit in range(mask.bit_length()) if mask >> bit & 1)


@record("tare_port")
class Port:
    """An input or an output. `shape` is that of the last run, and at first `max_shape`."""

    type: TypeName
    dynamic_axes: Annotated[tuple[int, ...], Field(c_uint32, _set_bits)]
    max_shape: Dims
    shape: Dims
    dim_order: Dims
    bytes: Size
    scale: Float
    zero_point: Int32


@record("tare_stats")
class Stats:
    """What a load took."""

    hits: Uint64
    misses: Uint64
    mapped_bytes: Uint64
    heap_bytes: Uint64
    source_bytes_read: Uint64
    source_bytes_held: Uint64
    peak_source_bytes: Uint64
    load_nanoseconds: Uint64
    fallback_reason: OptionalName
    hashed_bytes: Uint64
    named_bytes_read: Uint64


@record("tare_audit_row")
class AuditRow:
    """Where a constant ended up."""

    constant: Name
    bytes: Uint64
    bytes_read: Uint64
    bytes_held: Uint64
    released_after: Uint64
    entry_key: Name
    entry_kind: Name
    entry_bytes: Uint64
    hit: Bool
    mapped: Bool
    in_model: Bool
    constant_index: Size


@record("tare_node_count")
class NodeCount:
    name: Name
    engine: Name
    count: Size


@record("tare_graph_info")
class GraphInfo:
    """What compiling made of a method."""

    nodes_read: Size
    nodes: Size
    steps: Size
    folded_constants: Size
    states_in_place: Size
    context_limit: Size
    native_kernels: Name
    operators: Annotated[list[NodeCount], list_of(NodeCount)]
    fusions: Annotated[list[NodeCount], list_of(NodeCount)]


@record("tare_operand")
class Operand:
    type: TypeName
    shape: Dims


@record("tare_timing")
class Timing:
    nodes: Name
    engine: Name
    nanoseconds: Uint64
    kind: Name
    start_nanoseconds: Uint64
    inputs: Annotated[list[Operand], list_of(Operand)]
    outputs: Annotated[list[Operand], list_of(Operand)]


@record("tare_kind_timing")
class KindTiming:
    kind: Name
    count: Size
    nanoseconds: Uint64


@record("tare_state_info")
class StateInfo:
    """The buffers that a method keeps from one run to the next, such as a KV cache."""

    buffers: Size
    max_bytes: Uint64
    positional: Bool


@record("tare_cache_info", sized=True)
class CacheInfo:
    file_bytes: Uint64
    entries: Uint64
    entry_bytes: Uint64
    synced_bytes: Uint64
    path: Name


@record("tare_model_info", sized=True)
class ModelInfo:
    methods: list[str]
    has_tokenizer: Bool
    source_files: Size
    source_bytes: Uint64
    packed_target: OptionalName
    packed_entries: Uint64
    packed_entry_bytes: Uint64
    device_cache_bytes: Uint64


@record("tare_conversion")
class Conversion:
    """The tensors that an import took from one encoding to one type."""

    from_: Name
    to: TypeName
    tensors: Size
    values: Uint64
    relative_error: Double
    worst_error: Double
    worst_tensor: Name


@record("tare_import_report")
class ImportReport:
    file_bytes: Uint64
    has_tokenizer: Bool
    conversions: Annotated[list[Conversion], list_of(Conversion)]


@record("tare_text_info")
class TextInfo:
    vocabulary: Size
    context_limit: Size
    start_token: Int32
    session: Annotated[int, Field(c_void_p)]
    max_batch: Size
    stop_tokens: TokenIds


@record("tare_text_stats")
class Usage:
    """How much of a language model's context is in use."""

    held_tokens: Size
    state_bytes: Uint64
    max_state_bytes: Uint64


@record("tare_chat")
class EncodedChat:
    tokens: TokenIds
    dropped_messages: Size


@record("tare_token_choice")
class TokenChoice:
    id: Int32
    log_probability: Float


@record("tare_new_token")
class NewToken:
    id: Int32
    log_probability: Float
    bytes: Bytes
    top: Annotated[list[TokenChoice], list_of(TokenChoice)]


@record("tare_generation")
class Generation:
    tokens: TokenIds
    ending: Annotated[Ending, Field(c_int, ENDINGS.__getitem__)]
    prompt_nanoseconds: Uint64
    decode_nanoseconds: Uint64
    decode_steps: Size
    text: Utf8
    reused_tokens: Size
    stop_token: Int32
    is_cut_short: Bool
    seed: Uint64
    dropped_messages: int  # to make `reply_room`


@record("tare_restored_state")
class RestoredState:
    held_tokens: Size
    fallback_reason: OptionalName
    note: Bytes
