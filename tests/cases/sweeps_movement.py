"""Operators that move, pick or make elements."""

import torch
from torch.nn import functional

from operator_sweep import weights

aten = torch.ops.aten


def views():
    return {
        "reshapes": lambda x, scalar: (
            x.view(-1, 6)[1],
            x.unsqueeze(-1).unsqueeze(0).transpose(1, 3),
            aten.squeeze_copy.dim(x[:, :1], -2)[1],
            aten.squeeze_copy.dims(x[:1, :, :1], [0, 1, -1])[2],
            scalar.view(1, 1).squeeze(),
        ),
        "permutations": lambda x, matrix, ints, flags: (
            x.permute(2, 0, 1),
            x.permute(-1, -2, 0).permute(2, 1, 0),
            x.view(2, 3, 1, 2, 2, 1).permute(4, 5, 1, 0, 3, 2),
            aten.transpose_copy.int(x, -1, 0),
            aten.t_copy(matrix),
            ints.permute(1, 2, 0),
            flags.permute(0, 2, 1),
        ),
        "slices": lambda x, long_rows, ints: (
            x[:, 1:],
            x[:, 2:1],
            x[..., -3:-1],
            x[..., -100:100:3],
            long_rows[:, 5:-5:7],
            aten.slice_copy(x, -1, None, 2),
            aten.narrow_copy(x, -2, 1, 2),
            ints[..., 1::2],
        ),
        "narrow_from_the_end": lambda x: aten.narrow_copy(x, -2, -2, 2),
        "selects": lambda x, row, flags: (x[-1], x[:, 1], x.select(-1, -2), row[2], flags[:, -1]),
        "expands": lambda column, row, scalar, mask: (
            column.expand(2, -1, 4),
            row.expand(3, 4),
            scalar.expand(2, 2),
            mask[:, None].expand(3, 2, 4),
        ),
        "repeats": lambda column, x, index: (
            column.repeat(2, 2, 3),
            x.repeat(1, 2, 1),
            x.repeat_interleave(2, 1),
            index.repeat(3),
        ),
        "concatenations": lambda x, y, empty, ints, flags: (
            torch.cat([x, y[:, :1], empty, x], -2),
            torch.cat([x, y, x, y, x, y, x], -1),
            torch.cat([x]),
            torch.cat([x, ints]),
            torch.cat([flags, ~flags], 1),
            torch.stack([x, y], -1),
            torch.stack([x, y], 1),
        ),
        "splits": lambda x: (
            *aten.split_copy.Tensor(x, 3, -1),
            *aten.split_with_sizes_copy(x, [1, 0, 2], 1),
            *aten.unbind_copy(x, -2),
            x.chunk(2, -1)[1],
        ),
        "flips_and_rolls": lambda x: (x.flip(0, -1), x.flip(1), x.roll(1, -1), x.roll((-1, 5), (1, 2))),
        "roll_flattened": lambda x: x.roll(5),
        "strided": lambda x, matrix: (
            aten.as_strided_copy(matrix, [3, 3], [2, 5], 1),
            aten.as_strided_copy(matrix, [2, 4], [0, 1]),
            aten.diagonal_copy(matrix, 1),
            aten.diagonal_copy(x, -1, 2, 0),
            aten.unfold_copy(matrix, -1, 3, 2),
            aten.unfold_copy(x, 1, 2, 1),
        ),
        "pixel_shuffles": lambda image, planes: (
            functional.pixel_shuffle(image[..., :2, :3], 2),
            functional.pixel_unshuffle(planes[..., :4, :], 2),
        ),
        "copies": lambda x, row, ints: (
            x.clone(),
            aten.alias_copy(x),
            aten.detach_copy(x),
            aten.lift_fresh_copy(x),
            aten.copy(x, row),
            aten.copy(x, ints),
        ),
    }


def odd_outputs():
    """These keep an output for each result."""
    constant = weights(2, 2)
    return {
        "input_and_repeats": lambda x: (x, *[x + 1] * 2, x.view(6, 4)),
        "constant_and_unused_input": lambda x, row: (constant, row + 1),
        "rank_zero_and_empty": lambda scalar, empty: (scalar * 2, empty.transpose(0, 2).contiguous()),
    }


def indexing():
    table, boundaries = weights(5, 3), torch.tensor([-1.0, 0.0, 0.0, 1.5])
    order = torch.tensor([[[3, 0], [1, 2], [0, 1]]])
    return {
        "embedding": lambda indices, index, matrix: (
            functional.embedding(indices, table),
            functional.embedding(index.int(), table, padding_idx=2),
            functional.embedding(index[0], table),
            functional.embedding(index, matrix),
        ),
        "index_select": lambda x, index, ints, mask: (
            x.index_select(-1, index),
            x.index_select(1, index.int()),
            x.index_select(1, index[0]),
            ints.index_select(1, index),
            mask.index_select(0, index),
        ),
        "index_one_axis": lambda x, indices, signed_index, flags: (
            x[signed_index],
            x[:, signed_index],
            x[..., indices],
            flags[:, :, signed_index],
        ),
        "index_several_axes": lambda x, image, index, signed_index: (
            x[signed_index, index],
            x[:, index[:, None], signed_index],
            x[signed_index, :, index],
            image[:, index, :, signed_index[:, None]],
            x[signed_index, index, index.int()],
        ),
        "gather": lambda x, indices, ints: (
            x.gather(-1, indices),
            x.gather(1, indices),
            x.gather(0, indices[:1, :2] % 2),
            ints.gather(2, indices),
        ),
        "scatter": lambda x, y, indices, ints: (
            x.scatter(-1, order, y),
            x.scatter(1, indices, 2.5),
            x.scatter_add(1, indices, y),
            ints.scatter_add(-1, indices, ints),
        ),
        "index_put": lambda x, y, index, signed_index, row, scalar: (
            x.index_put((signed_index, index), row),
            aten.index_put(x, [None, index], y[:, :2]),
            aten.index_put(x, [None, None, signed_index], scalar),
            aten.index_put(x, [signed_index, None, index], y[:, :, 0]),
            x.index_copy(-1, index, y[..., :2]),
        ),
        "index_put_accumulates": lambda matrix, indices, scalar, x, y, index: (
            matrix.index_put((indices[0, :, 0], indices[1, :, 0]), scalar, accumulate=True),
            x.index_add(1, index * 0, y[:, :2]),
        ),
        "index_put_by_mask": lambda x, flags, scalar: x.index_put((flags,), scalar),
        "slice_scatter": lambda x, y, ints: (
            x.slice_scatter(y[..., :2], -1, 1, None, 2),
            x.slice_scatter(y[:, :2], 1, -2),
            x.slice_scatter(y, 0),
            x.select_scatter(y[:, 0], 1, -1),
            ints.select_scatter(ints[0], 0, 1),
        ),
        "masked_scatter": lambda x, y, flags, mask: (x.masked_scatter(flags, y), x.masked_scatter(mask, y)),
        "bucketize": lambda halves, row: (
            torch.bucketize(halves, boundaries),
            torch.bucketize(halves, boundaries, right=True, out_int32=True),
            torch.bucketize(0.5, row.abs().cumsum(0) - 1),
        ),
        "repeat_by_counts": lambda matrix, index: matrix[:2].repeat_interleave(index + 1, 0, output_size=4),
        "one_hot": lambda indices: functional.one_hot(indices, 3),
    }


def factories():
    return {
        "arange": lambda scalar: (
            torch.arange(5) * scalar,
            aten.arange.default(4),
            torch.arange(7, -3, -3),
            torch.arange(0.5, 2.1, 0.3),
            torch.arange(2, 9, 2, dtype=torch.int32),
            torch.arange(3, 3),
        ),
        "full": lambda row: (
            torch.full((2, 4), 1.5) + row,
            torch.full((), -3),
            torch.full((3,), True),
            torch.full((2,), -torch.inf),
            torch.zeros(2, 2),
            torch.ones(3, dtype=torch.int64),
            torch.scalar_tensor(2.5),
            torch.scalar_tensor(7, dtype=torch.int64),
        ),
        "like": lambda x, ints, scalar: (
            torch.full_like(x, 3),
            torch.full_like(ints, 2.7),
            torch.zeros_like(x, dtype=torch.bool),
            torch.ones_like(ints, dtype=torch.float32),
            aten.fill.Scalar(x, -2),
            aten.fill.Tensor(x, scalar),
        ),
        "empty_then_filled": lambda row: (torch.empty(2, 4).copy_(row), torch.empty_like(row).fill_(2)),
        "composed": lambda row: (torch.eye(3, 4) * row, torch.linspace(-1, 2, 5), torch.ones(4, 4).triu(1)),
        "no_inputs": lambda: torch.arange(6.0).view(2, 3).cos(),
    }
