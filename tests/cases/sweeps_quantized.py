"""The quantized_decomposed operators."""

import torch

quantized = torch.ops.quantized_decomposed
INT8, UINT8 = (-128, 127, torch.int8), (0, 255, torch.uint8)


def conversions():
    scales, zero_points = torch.tensor([0.02, 0.05, 0.01], dtype=torch.float64), torch.tensor([3, -7, 0])

    def chosen_per_tensor(x):
        scale, zero_point = quantized.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
        stored = quantized.quantize_per_tensor.tensor(x, scale, zero_point, *INT8)
        return scale, zero_point, stored, quantized.dequantize_per_tensor.tensor(stored, scale, zero_point, *INT8)

    def chosen_per_token(x):
        scale, zero_point = quantized.choose_qparams_per_token_asymmetric(x, torch.int8)
        stored = quantized.quantize_per_token(x, scale, zero_point, *INT8)
        restored = quantized.dequantize_per_token(stored, scale, zero_point, *INT8, torch.float32)
        return scale, zero_point, stored, restored

    return {
        "per_tensor": lambda x, halves, int8, uint8, int32: (
            quantized.quantize_per_tensor(x, 0.01, 5, *INT8),
            quantized.quantize_per_tensor(halves, 1.0, 0, -2, 2, torch.int8),
            quantized.quantize_per_tensor(x, 0.02, 120, *UINT8),
            quantized.dequantize_per_tensor(int8, 0.01, 5, *INT8),
            quantized.dequantize_per_tensor(uint8, 0.02, 120, *UINT8),
            quantized.dequantize_per_tensor(int32, 0.1, 0, -(2**31), 2**31 - 1, torch.int32),
        ),
        "per_channel": lambda x, int8: (
            quantized.quantize_per_channel(x, scales, zero_points, 1, *INT8),
            quantized.dequantize_per_channel(int8, scales, zero_points, 0, *INT8),
            quantized.dequantize_per_channel(int8, scales, None, 0, *INT8),
        ),
        "chosen_per_tensor": chosen_per_tensor,
        "chosen_per_token": chosen_per_token,
    }


def embeddings():
    signed = torch.randint(-128, 128, (3, 8), dtype=torch.int8)
    packed = torch.randint(0, 256, (3, 4), dtype=torch.uint8)
    row_scales, group_scales = torch.rand(3) / 10 + 0.05, torch.rand(3, 2) / 10 + 0.05
    zero_points = torch.tensor([[1.0, -1.0], [0.0, 1.0], [-2.0, 0.0]])

    def lookups(operator, table, low, high):
        return lambda indices, index: (
            operator.default(table, row_scales, None, low, high, index),
            operator.default(table, group_scales, zero_points, low, high, indices[0]),
            operator.dtype(table, group_scales, None, low, high, index[None], dtype=torch.float32),
        )

    return {
        "embedding_8bit": lookups(quantized.embedding_byte, signed, -128, 127),
        "embedding_4bit": lookups(quantized.embedding_4bit, packed, -8, 7),
        "embedding_2bit": lookups(quantized.embedding_2bit, packed, -2, 1),
    }
