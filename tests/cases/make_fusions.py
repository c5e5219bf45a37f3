"""Exports the many spellings of attention, norms, GELU and rotary embeddings. Run it with scripts/python."""

import math

import torch
from torch.export import Dim
from torch.nn import functional

from program_case import Function, Method, make_from_command_line, write_methods

BATCH, HEADS, LENGTH, HEAD_SIZE = 2, 2, 5, 4
WIDTH, SCALE = HEADS * HEAD_SIZE, HEAD_SIZE**-0.5
sdpa = functional.scaled_dot_product_attention


def scores(query, key):
    return query @ key.transpose(-1, -2)


def future(length):
    return torch.arange(length)[None] > torch.arange(length)[:, None]


def split_heads(x):
    return x.unflatten(-1, (-1, HEAD_SIZE)).transpose(1, 2)


def merge_heads(x):
    return x.transpose(1, 2).flatten(2)


def attention(folder):
    q, k, v = (torch.randn(BATCH, HEADS, LENGTH, HEAD_SIZE) for _ in "qkv")
    bias, projection = torch.randn(1, HEADS, LENGTH, LENGTH), torch.randn(3 * WIDTH, WIDTH) / 2
    keep = torch.tensor([[1, 1, 1, 1, 1], [0, 1, 1, 0, 0]]).bool().view(BATCH, 1, 1, LENGTH)
    row_masked = torch.rand(LENGTH, LENGTH) > 0.3
    row_masked[2] = False

    def method(function, *inputs):
        return Method(Function(function), [inputs or (q, k, v)])

    def filled(value):
        return lambda q, k, v, keep: (scores(q, k) * SCALE).masked_fill(~keep, value).softmax(-1) @ v

    def lowest_added(q, k, v, keep):
        return (scores(q, k) * SCALE + (1 - keep.float()) * torch.finfo(torch.float32).min).softmax(-1) @ v

    def bias_padding_and_causal(q, k, v, keep):
        padded = (scores(q, k) + bias).masked_fill(~keep, -1e4)
        return padded.masked_fill(future(LENGTH), -torch.inf).softmax(-1) @ v

    def repeated_heads(q, k, v):
        k, v = (x[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for x in (k, v))
        return sdpa(q, k, v, is_causal=True)

    def weights_returned(q, k, v):
        weights = (scores(q, k) * SCALE).softmax(-1)
        return weights @ v, weights

    def scores_reused(q, k, v):
        product = scores(q, k)
        return product.softmax(-1) @ v + product.mean(-1, keepdim=True)

    def fused_qkv(x):
        parts = functional.linear(x, projection).chunk(3, -1)
        return merge_heads(sdpa(*map(split_heads, parts), is_causal=True))

    def fused_qkv_unbound(x):
        q, k, v = functional.linear(x, projection).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        return merge_heads((scores(q * SCALE, k)).softmax(-1) @ v)

    def cross(x, memory, keep):
        return merge_heads(sdpa(split_heads(x), split_heads(memory), split_heads(memory.flip(-1)), keep[:, None, None]))

    wide_q = torch.randn(BATCH, 2 * HEADS, LENGTH, HEAD_SIZE)
    sequences = [(torch.randn(1, length, WIDTH),) for length in (5, 70, 2)]
    length, source = Dim("length", min=2, max=80), Dim("source", min=2, max=80)
    # The second call's keys start with more padding than a tile of scores is likely to hold.
    cross_calls = [
        (sequences[target][0], sequences[memory][0], torch.arange(sequences[memory][0].shape[1])[None] >= padding)
        for target, memory, padding in ((2, 0, 1), (0, 1, 66))
    ]
    methods = {
        "unmasked": method(sdpa),
        "padding": method(sdpa, q, k, v, keep),
        "causal": method(lambda q, k, v: sdpa(q, k, v, is_causal=True, scale=0.9)),
        "causal_with_fewer_queries": method(lambda q, k, v: sdpa(q[:, :, :3], k, v, is_causal=True)),
        "bias": method(lambda q, k, v: sdpa(q, k, v, bias)),
        "bias_padding_and_causal": method(bias_padding_and_causal, q, k, v, keep),
        "grouped_heads": method(lambda q, k, v: sdpa(q, k, v, enable_gqa=True), wide_q, k, v),
        "repeated_heads": method(repeated_heads, wide_q, k, v),
        "tiled_heads": method(lambda q, k, v: sdpa(q, k.repeat(1, 2, 1, 1), v.repeat(1, 2, 1, 1)), wide_q, k, v),
        "broadcast_head": method(lambda q, k, v: scores(q, k[:, :1]).softmax(-1) @ v[:, :1]),
        "masked_row_gives_zeros": method(sdpa, q, k, v, row_masked),
        "masked_row_gives_nan": method(filled(-torch.inf), q, k, v, row_masked),
        "masked_row_gives_mean": method(filled(-1e9), q, k, v, row_masked),
        "masked_row_of_lowest": method(lowest_added, q, k, v, row_masked),
        "filled_with_infinity": method(filled(-torch.inf), q, k, v, keep),
        "filled_with_minus_1e9": method(filled(-1e9), q, k, v, keep),
        "filled_with_zero": method(filled(0), q, k, v, keep),
        "scale_before": method(lambda q, k, v: scores(q * SCALE, k).softmax(-1) @ v),
        "scale_after": method(lambda q, k, v: (scores(q, k) / math.sqrt(HEAD_SIZE)).softmax(-1) @ v),
        "scale_after_bias": method(lambda q, k, v: ((scores(q, k) + bias) * SCALE).softmax(-1) @ v),
        "large_scores": method(lambda q, k, v: sdpa(q, k, v, scale=40)),
        "capped_scores": method(lambda q, k, v: ((scores(q, k) / 2).tanh() * 2).softmax(-1) @ v),
        "narrow_values": method(lambda q, k, v: sdpa(q, k, v[..., :3])),
        "rank_three": method(lambda q, k, v: scores(q[0], k[0]).softmax(-1) @ v[0]),
        "softmax_over_queries": method(lambda q, k, v: scores(q, k).softmax(-2) @ v),
        "weights_returned": method(weights_returned),
        "scores_reused": method(scores_reused),
        "fused_qkv": Method(Function(fused_qkv), sequences, [{1: length}]),
        "fused_qkv_unbound": Method(Function(fused_qkv_unbound), sequences[:1]),
        "cross": Method(Function(cross), cross_calls, [{1: length}, {1: source}, {1: source}]),
    }
    write_methods(folder, "Spellings of attention, and near misses that must not be fused.", methods, delegate=True)


def spelled_out(folder):
    weight, bias = torch.randn(WIDTH), torch.randn(WIDTH)
    angles = torch.arange(LENGTH)[:, None] * 0.3 ** torch.arange(HEAD_SIZE // 2)
    cos, sin = angles.cos(), angles.sin()

    def layer_norm(x):
        centered = x - x.mean(-1, keepdim=True)
        return weight * (centered / (centered.pow(2).mean(-1, keepdim=True) + 1e-2).sqrt()) + bias

    def layer_norm_by_variance(x):
        return (x - x.mean(-1, keepdim=True)) * (x.var(-1, correction=0, keepdim=True) + 1e-2).rsqrt() * weight + bias

    def layer_norm_unbiased(x):
        return weight * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-2) + bias

    def rms_norm(x):
        return weight * (x * (x.pow(2).mean(-1, keepdim=True) + 1e-2).rsqrt())

    def rms_norm_plus_one(x):
        return x / ((x * x).mean(-1, keepdim=True) + 1e-2).sqrt() * (1 + weight)

    def rms_norm_of_columns(x):
        return x * (x.pow(2).mean(1, keepdim=True) + 1e-2).rsqrt() * weight

    def residual_and_norm(x):
        total = x + x.sigmoid()
        return total, functional.layer_norm(total, [WIDTH], weight, bias)

    def gelu_erf(x):
        return x * 0.5 * (1 + (x / math.sqrt(2)).erf())

    def gelu_tanh(x):
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x.pow(3))).tanh())

    def gelu_tanh_factored(x):
        return 0.5 * x * (1 + (x * 0.7978845608 * (1 + 0.044715 * x * x)).tanh())

    def gelu_with_another_constant(x):
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.06 * x.pow(3))).tanh())

    def quick_gelu(x):
        return x * (1.702 * x).sigmoid()

    def silu_gate(x):
        gate, up = x.chunk(2, -1)
        return functional.silu(gate) * up

    def rotary_halves(x):
        x = split_heads(x)
        first, second = x.chunk(2, -1)
        return x * cos.repeat(1, 2) + torch.cat([-second, first], -1) * sin.repeat(1, 2)

    def rotary_pairs(x):
        even, odd = x.unflatten(-1, (HEADS, -1, 2)).unbind(-1)
        c, s = cos[:, None], sin[:, None]
        return torch.stack([even * c - odd * s, even * s + odd * c], -1).flatten(3)

    def rotary_with_unequal_halves(x):
        x = split_heads(x)
        first, second = x.chunk(2, -1)
        return x * torch.cat([cos, sin], -1) + torch.cat([-second, first], -1) * torch.cat([sin, cos], -1)

    functions = (
        *(layer_norm, layer_norm_by_variance, layer_norm_unbiased, residual_and_norm),
        *(rms_norm, rms_norm_plus_one, rms_norm_of_columns),
        *(gelu_erf, gelu_tanh, gelu_tanh_factored, gelu_with_another_constant, quick_gelu, silu_gate),
        *(rotary_halves, rotary_pairs, rotary_with_unequal_halves),
    )
    calls = [(torch.randn(BATCH, LENGTH, WIDTH) * 1.5 + 0.5,)]
    about = "Norms, GELU, gates and rotary embeddings in elementary operators, and near misses."
    write_methods(folder, about, {f.__name__: Method(Function(f), calls) for f in functions}, delegate=True)


if __name__ == "__main__":
    make_from_command_line(__doc__, {"attention": attention, "spelled_out": spelled_out})
