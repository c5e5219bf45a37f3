"""Exports families of operators with no partitioner, so that all stay outside payloads. Run it with scripts/python."""

from functools import partial

import torch

import sweeps_elementwise
import sweeps_layers
import sweeps_movement
import sweeps_quantized
import sweeps_reductions
from operator_sweep import sweep
from program_case import FLOAT, HALF, make_from_command_line, write_methods

aten = torch.ops.aten
# ExecuTorch has kernels for these, though by default its exporter expresses them by others.
PRESERVED = (
    aten._adaptive_avg_pool2d.default,
    aten._upsample_bicubic2d_aa.default,
    aten._upsample_bilinear2d_aa.default,
    aten.arange.default,
    aten.bucketize.Scalar,
    aten.bucketize.Tensor,
    aten.diagonal_copy.default,
    aten.elu.default,
    aten.fill.Scalar,
    aten.fill.Tensor,
    aten.floor_divide.default,
    aten.glu.default,
    aten.grid_sampler_2d.default,
    aten.logit.default,
    aten.masked_fill.Scalar,
    aten.mean.default,
    aten.narrow_copy.default,
    aten.ones.default,
    aten.pixel_shuffle.default,
    aten.pixel_unshuffle.default,
    aten.reflection_pad1d.default,
    aten.reflection_pad2d.default,
    aten.reflection_pad3d.default,
    aten.replication_pad1d.default,
    aten.replication_pad2d.default,
    aten.replication_pad3d.default,
    aten.roll.default,
    aten.rsub.Scalar,
    aten.select_scatter.default,
    aten.split_copy.Tensor,
    aten.stack.default,
    aten.t_copy.default,
    aten.transpose_copy.int,
    aten.tril.default,
    aten.unbind_copy.int,
    aten.unfold_copy.default,
    aten.var.correction,
    aten.var.dim,
    aten.var_mean.correction,
    aten.zeros.default,
)
FAMILIES = {
    "arithmetic": ("Elementwise arithmetic, casts and type promotion.", [sweeps_elementwise.arithmetic]),
    "logic": ("Comparisons, logic, bits and masks.", [sweeps_elementwise.logic]),
    "fp16": ("Operators on fp16 tensors.", [sweeps_elementwise.half_precision]),
    "views": ("Views and copies.", [sweeps_movement.views, sweeps_movement.odd_outputs]),
    "indexing": ("Indexing, gathers and scatters.", [sweeps_movement.indexing]),
    "factories": ("Operators that make tensors.", [sweeps_movement.factories]),
    "reductions": ("Reductions, scans and selections.", [sweeps_reductions.reductions]),
    "norms": ("Norms and softmax.", [sweeps_reductions.norms]),
    "products": ("Matrix products and convolutions.", [sweeps_layers.products, sweeps_layers.convolutions]),
    "images": ("Pools, pads and resampling.", [sweeps_layers.images]),
    "quantized": (
        "Quantization, and quantized embeddings.",
        [sweeps_quantized.conversions, sweeps_quantized.embeddings],
    ),
}


def write(family, folder):
    about, tables = FAMILIES[family]
    methods = {
        name: sweep(function, joined=table is not sweeps_movement.odd_outputs)
        for table in tables
        for name, function in table().items()
    }
    write_methods(
        folder, about, methods, delegate=False, tolerance=HALF if family == "fp16" else FLOAT, preserve=PRESERVED
    )


if __name__ == "__main__":
    make_from_command_line(__doc__, {f"ops_{family}": partial(write, family) for family in FAMILIES})
