"""Operators that work along axes: reductions, scans, selections and norms."""

import torch
from torch.nn import functional

from operator_sweep import weights

aten = torch.ops.aten


def reductions():
    return {
        "sum": lambda x, long_rows, empty: (
            x.sum(),
            x.sum(-1),
            x.sum((0, 2), keepdim=True),
            x.sum(1),
            long_rows.sum(1),
            empty.sum(1),
        ),
        "sum_changes_type": lambda flags, int32, ints: (flags.sum(-1), int32.sum(0), ints.sum(1, dtype=torch.float32)),
        "mean": lambda x, image, ints, empty: (
            aten.mean.default(x),
            x.mean(0),
            x.mean(-1, keepdim=True),
            image.mean((-1, -2)),
            ints.mean(1, dtype=torch.float32),
            empty.mean(1),
        ),
        "prod": lambda x, row, divisors: (row.prod(), x.prod(1), x.prod(-1, keepdim=True), divisors.prod(0)),
        "amax_amin": lambda x, ints, special, flags: (
            x.amax((0, -1)),
            x.amin(1, keepdim=True),
            x.amax(),
            x.max(),
            x.min(),
            special.amax(1),
            special.amin(0),
            ints.amin(-1),
            flags.amax(0),
        ),
        "max_min_with_indices": lambda x, ints: (*x.max(1), *x.min(-1, keepdim=True), *(ints // 4).max(-1)),
        "argmax_argmin": lambda x, ints, special, long_rows: (
            x.argmax(),
            x.argmax(-2),
            x.argmin(0, keepdim=True),
            (ints // 4).argmax(-1),
            (ints // 4).argmin(1),
            special.argmax(1),
            long_rows.argmin(1),
        ),
        "any_all": lambda flags, ints, empty: (
            flags.any(),
            flags.any(0),
            flags.any((0, 1), keepdim=True),
            flags.all(0),
            (ints // 8).any(-1),
            empty.any(1),
        ),
        "variance": lambda x: (
            x.var(),
            x.var(1, correction=0),
            x.var((0, -1), correction=2, keepdim=True),
            aten.var.dim(x, [-1], False),
            x.std(-1),
            *torch.var_mean(x, (0, 1)),
        ),
        "cumsum": lambda x, flags, int32: (
            x.cumsum(-1),
            x.cumsum(0),
            flags.cumsum(1),
            int32.cumsum(1),
            flags.cumsum(-1, dtype=torch.float32),
        ),
        "rank_zero": lambda scalar: (scalar.sum(0), scalar.cumsum(0), scalar.mean(), scalar.amax(-1), scalar.argmax()),
        "cummin": lambda x, ints: (*x.cummin(1), *(ints // 4).cummin(-1)),
        "topk": lambda x, long_rows: (*x.topk(2), *x.topk(3, 1, largest=False), *x.topk(1, 0), *long_rows.topk(9)),
        "distances": lambda x, y, matrix: (
            *(torch.cdist(x, y[:, :2], p) for p in (1, 2, 3, torch.inf)),
            functional.pdist(matrix),
            functional.pdist(matrix, 1),
        ),
        "composed": lambda x, y: (
            x.logsumexp(1),
            x.norm(dim=-1),
            x.norm(1, 0),
            functional.normalize(x, dim=1),
            functional.cosine_similarity(x, y, -1),
        ),
    }


def norms():
    scale, shift, plane_scale, mean, variance = weights(4), weights(4), weights(3, 4), weights(4), weights(4).exp()
    return {
        "softmax": lambda x, long_rows, scalar: (
            *(x.softmax(axis) for axis in (-1, 1, 0)),
            (60 * long_rows).softmax(1),
            scalar.softmax(0),
        ),
        "log_softmax": lambda x, long_rows: (x.log_softmax(-1), x.log_softmax(0), long_rows.log_softmax(1)),
        "softmax_of_masked": lambda x, mask: (
            x.masked_fill(mask, -torch.inf).softmax(0),
            x.masked_fill(mask, -torch.inf).log_softmax(-1),
        ),
        "layer_norm": lambda x, row, long_rows: (
            functional.layer_norm(x, [4], scale, shift),
            functional.layer_norm(x, [3, 4], plane_scale, eps=0.1),
            functional.layer_norm(x, [4], None, shift),
            functional.layer_norm(x, [4], row, row * 2),
            functional.layer_norm(long_rows, [67]),
        ),
        "layer_norm_far_from_zero": lambda long_rows: functional.layer_norm(long_rows + 100, [67]),
        "layer_norm_statistics": lambda x: aten.native_layer_norm(x, [4], scale, shift, 1e-5),
        "rms_norm": lambda x: (functional.rms_norm(x, [4], scale, 1e-6), functional.rms_norm(x, [3, 4])),
        "group_norm": lambda image, signal: (
            functional.group_norm(image, 2, scale, shift),
            functional.group_norm(signal, 4, eps=0.1),
            *aten.native_group_norm(signal, scale, None, 2, 4, 7, 1, 1e-5),
        ),
        "batch_norm": lambda image, signal, positive: (
            functional.batch_norm(image, mean, variance, scale, shift),
            functional.batch_norm(signal, mean, variance, eps=0.1),
            functional.batch_norm(positive, positive[0], positive[1], scale),
        ),
        "batch_statistics": lambda signal: (
            functional.instance_norm(signal, weight=scale, bias=shift),
            functional.batch_norm(signal, None, None, scale, shift, training=True),
        ),
    }
