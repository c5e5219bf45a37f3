"""Exports methods that keep state: mutable buffers, and the llama:: operators. Run it with scripts/python."""

import torch
from torch.export import Dim

from program_case import Function, Method, Tensors, make_from_command_line, write_methods

llama = torch.ops.llama
BATCH, CONTEXT, HEADS, KV_HEADS, HEAD_SIZE = 2, 12, 4, 2, 4


def state(folder):
    def accumulate(own, x):
        return own.total.add_(x) * 1

    def decay(own, x):
        return own.initial_level.mul_(0.5).add_(x) * 1

    def counter(own, x):
        own.initial_count.add_(1)
        return x * own.initial_count

    def swap(own, x):
        # Without both clones, the exporter loses a write.
        left, right = own.initial_left.clone(), own.initial_right.clone()
        own.initial_left.copy_(right)
        own.initial_right.copy_(left)
        return x * own.initial_left + own.initial_right

    def previous_input(own, x):
        before = own.last.clone()
        own.last.copy_(x)
        return before

    def sliding_window(own, x):
        own.window.copy_(torch.cat([own.window[1:], x[None]]))
        return own.window * 1

    def ring(own, x):
        own.slots.index_copy_(0, own.initial_next % 2, x[None])
        own.initial_next.add_(1)
        return own.slots * 1

    def read_before_and_after(own, x):
        before = own.slots.sum(0)
        own.slots[1] = x
        return torch.stack([before, own.slots.sum(0)])

    def flags(own, x):
        own.seen.copy_(own.seen | (x > 0.5))
        return x.masked_fill(own.seen, 9)

    def whole_buffer_as_output(own, x):
        own.grid[(x[:1] > 0).long(), (x[1:2] > 0).long()] = x
        return own.grid.view(4, 3).clone()

    owners = {
        accumulate: Tensors(total=torch.zeros(3)),
        decay: Tensors(initial_level=torch.randn(3)),
        counter: Tensors(initial_count=torch.tensor(5)),
        swap: Tensors(initial_left=torch.randn(3), initial_right=torch.randn(3)),
        previous_input: Tensors(last=torch.zeros(3)),
        sliding_window: Tensors(window=torch.zeros(2, 3)),
        ring: Tensors(slots=torch.zeros(2, 3), initial_next=torch.tensor([1])),
        read_before_and_after: Tensors(slots=torch.zeros(2, 3)),
        flags: Tensors(seen=torch.zeros(3, dtype=torch.bool)),
        whole_buffer_as_output: Tensors(grid=torch.zeros(2, 2, 3)),
    }
    calls = [(torch.randn(3),) for _ in range(3)]
    methods = {f.__name__: Method(Function(f, own), calls) for f, own in owners.items()}
    write_methods(folder, "Mutable buffers, with and without initial values.", methods, delegate=False)


def in_place(folder):
    def write_row(own, x, row):
        own.rows[row] = x.clone()
        return own.rows + torch.empty(3).copy_(x)

    def write_intermediate(x, row):
        return (x * 2).relu().index_put((row,), x[:1]) + x

    calls = [(torch.randn(3), torch.tensor([row])) for row in (1, -1, 1)]
    methods = {
        "write_row": Method(Function(write_row, Tensors(rows=torch.zeros(3, 3))), calls),
        "write_intermediate": Method(Function(write_intermediate), calls),
    }
    about = "Exported with the pass that works in place, and without the dim_order operators."
    write_methods(folder, about, methods, delegate=False, dim_order=False, in_place=True)


def start_of(position, count):
    start = position[0].item()
    torch._check(start >= 0)
    torch._check(start < CONTEXT)
    torch._check(start + count <= CONTEXT)
    return start


def caches():
    shape = (BATCH, CONTEXT, KV_HEADS, HEAD_SIZE)
    return Tensors(keys=torch.zeros(shape), values=torch.zeros(shape))


def split_heads(x):
    return [part.contiguous() for part in x.split([HEADS, KV_HEADS, KV_HEADS], 2)]


def quantize_rows(x):
    """Int8 values, and each row's zero point and scale."""
    scale = (x.amax(-1, keepdim=True) - x.amin(-1, keepdim=True)) / 200
    zero_point = (-x.mean(-1, keepdim=True) / scale).round().clamp(-20, 20)
    return (x / scale + zero_point).round().clamp(-128, 127).to(torch.int8), zero_point.to(torch.int8), scale


def llama_operators(folder):
    biases = torch.randn(CONTEXT, CONTEXT).masked_fill(torch.ones(CONTEXT, CONTEXT).triu(1) > 0, -torch.inf)

    def remember(own, x, position):
        query, key, value = split_heads(x)
        start = start_of(position, x.shape[1])
        llama.update_cache(key, own.keys, start)
        llama.update_cache(value, own.values, start)
        return query, start

    def update_cache(own, x, position):
        remember(own, x, position)
        return (own.keys - own.values).sum(-1)

    def update_cache_with_indices(own, x, position):
        slots = (position + 5 * torch.arange(x.shape[1]) + torch.arange(BATCH)[:, None]) % CONTEXT
        llama.update_cache_with_indices(split_heads(x)[1], own.keys, start_of(position, x.shape[1]), slots)
        return own.keys.sum(-1)

    def sdpa_causal(own, x, position):
        query, start = remember(own, x, position)
        return llama.custom_sdpa(query, own.keys, own.values, start, None, 0.0, True)

    def sdpa_with_mask(own, x, position):
        query, _ = remember(own, x, position)
        mask = biases[position + torch.arange(x.shape[1])]
        return llama.custom_sdpa(query, own.keys, own.values, 0, mask, 0.0, False, 0.8)

    def sdpa_unmasked(own, x, position):
        query, start = remember(own, x, position)
        return llama.custom_sdpa(query, own.keys, own.values, start)

    def sdpa_with_kv_cache(own, x, position):
        start = start_of(position, x.shape[1])
        return llama.sdpa_with_kv_cache(*split_heads(x), own.keys, own.values, start, x.shape[1], None, 0.0, True)

    # A prompt, one token, and a step back.
    steps = ((0, 4), (4, 1), (2, 2))
    calls = [(torch.randn(BATCH, n, HEADS + 2 * KV_HEADS, HEAD_SIZE), torch.tensor([start])) for start, n in steps]
    axes = [{1: Dim("count", min=1, max=6)}, None]
    functions = (update_cache, update_cache_with_indices, sdpa_causal, sdpa_with_mask, sdpa_unmasked)
    methods = {f.__name__: Method(Function(f, caches()), calls, axes) for f in (*functions, sdpa_with_kv_cache)}

    query, *query_scaling = quantize_rows(torch.randn(1, 3, HEADS, 16))
    (key, *key_scaling), (value, *value_scaling) = (quantize_rows(torch.randn(1, CONTEXT, KV_HEADS, 16)) for _ in "kv")

    def quantized_sdpa(mask):
        def attend(query, key, value, position):
            start = start_of(position, query.shape[1]) if mask is None else 0
            scalings = (*query_scaling, *key_scaling, *value_scaling)
            return llama.custom_quantized_sdpa(query, key, value, start, mask, 0.0, mask is None, None, *scalings)

        return Method(Function(attend), [(query, key, value, torch.tensor([6]))])

    methods["quantized_sdpa_causal"] = quantized_sdpa(None)
    methods["quantized_sdpa_with_mask"] = quantized_sdpa(biases[4:7].clone())
    about = "The attention and KV cache operators of ExecuTorch's LLM extension."
    write_methods(folder, about, methods, delegate=False, expected_from="ExecuTorch's kernels")


if __name__ == "__main__":
    make_from_command_line(__doc__, {"ops_state": state, "ops_in_place": in_place, "ops_llama": llama_operators})
