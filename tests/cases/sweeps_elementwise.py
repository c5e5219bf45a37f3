"""Operators that work on each element by itself."""

import torch
from torch.nn import functional

aten = torch.ops.aten


def arithmetic():
    return {
        "add_sub": lambda x, column, scalar: (
            x + column,
            torch.add(column, x, alpha=-2.5),
            torch.sub(x, column, alpha=3),
            scalar - x,
            scalar + scalar,
        ),
        "scalar_overloads": lambda x: (
            aten.add.Scalar(x, 2, 0.5),
            aten.sub.Scalar(x, 1.5, 2),
            aten.rsub.Scalar(x, 1, 3),
            aten.mul.Scalar(x, -0.25),
            aten.div.Scalar(x, 3),
        ),
        "mul_div": lambda x, column, row, positive: (x * column, column * row, x / positive, 2 / positive),
        "float_division": lambda halves, positive: (
            torch.div(halves, positive, rounding_mode="floor"),
            torch.div(halves, -positive, rounding_mode="trunc"),
            aten.div.Scalar_mode(halves, 2, rounding_mode="floor"),
            aten.floor_divide(halves, positive),
        ),
        "integer_division": lambda ints, divisors: (
            torch.div(ints, divisors, rounding_mode="floor"),
            torch.div(ints, divisors, rounding_mode="trunc"),
            aten.div.Scalar_mode(ints, -4, rounding_mode="trunc"),
            aten.floor_divide(ints, divisors),
            ints / divisors,
        ),
        "unused_zero_divisor": lambda index: 100 // index[:1].expand(4),
        "float_remainders": lambda halves, column: (
            halves % column,
            halves % -1.5,
            halves.fmod(column),
            halves.fmod(2),
        ),
        "integer_remainders": lambda ints, divisors: (ints % divisors, ints % 4, ints.fmod(divisors), ints.fmod(-4)),
        "powers": lambda unit, positive, ints: (
            *(unit**exponent for exponent in (0, 1, 2, 3)),
            *(positive**exponent for exponent in (0.5, -0.5, -1, -2, 1.7)),
            positive**unit,
            2**unit,
            ints**2,
        ),
        "extremes": lambda x, column, ints, divisors: (
            x.maximum(column),
            x.minimum(column),
            ints.maximum(divisors),
            ints.minimum(divisors),
        ),
        "clamps": lambda x, column, row, ints: (
            x.clamp(-0.5, 0.7),
            x.clamp(min=0.1),
            x.clamp(1, -1),
            x.clamp(column, row),
            x.clamp(max=row),
            ints.clamp(max=3),
            ints.clamp(min=0.5),
        ),
        "rounding": lambda halves, x: (halves.round(), halves.ceil(), halves.floor(), halves.trunc(), x.round()),
        "signs": lambda halves, ints: (halves.abs(), -halves, halves.sign(), ints.abs(), -ints, ints.sign()),
        "roots": lambda positive: (positive.sqrt(), positive.rsqrt(), positive.reciprocal()),
        "exponentials": lambda unit, positive: (
            unit.exp(),
            unit.expm1(),
            unit.log1p(),
            positive.log(),
            positive.log2(),
            positive.log10(),
        ),
        "circular": lambda unit, x, column: (
            (40 * x).sin(),
            (40 * x).cos(),
            unit.tan(),
            unit.asin(),
            unit.acos(),
            x.atan(),
            x.atan2(column),
        ),
        "hyperbolic": lambda unit, positive: (
            unit.sinh(),
            unit.cosh(),
            unit.tanh(),
            unit.asinh(),
            (positive + 1).acosh(),
            unit.atanh(),
        ),
        "rectifiers": lambda halves, ints: (
            halves.relu(),
            functional.leaky_relu(halves, 0.2),
            functional.hardtanh(halves, -2, 1),
            functional.elu(halves, 0.7),
            functional.selu(halves),
            functional.celu(halves, 2),
            ints.relu(),
        ),
        "smooth_activations": lambda x, unit: (
            x.sigmoid(),
            x.erf(),
            functional.gelu(x),
            functional.gelu(x, approximate="tanh"),
            functional.glu(x, 0),
            functional.glu(x, -1),
            unit.abs().logit(),
            unit.logit(0.1),
        ),
        "composed_activations": lambda halves: (
            functional.silu(halves),
            functional.mish(halves),
            functional.softplus(halves, 2, 3),
            functional.hardswish(halves),
            functional.hardsigmoid(halves),
            functional.logsigmoid(halves),
        ),
        "saturation": lambda special: (special.sigmoid(), special.tanh(), special.erf(), (-special.abs()).exp()),
        "not_finite": lambda special, row: (
            special.log(),
            special.sqrt(),
            special.reciprocal(),
            special * 0,
            special.relu(),
            special.maximum(row),
            row.minimum(special),
            special.clamp(-2, 2),
        ),
        "promotion": lambda ints, int32, flags, row, scalar: (
            ints + row,
            int32 * ints,
            flags * row,
            flags + ints,
            ints * 0.5,
            int32 + 2,
            int32 * scalar,
            torch.add(ints, int32, alpha=2),
        ),
        "integers_to_float_functions": lambda ints, flags: (ints.sigmoid(), ints.abs().sqrt(), ints.cos(), flags.exp()),
        "bool_arithmetic": lambda flags, mask: (flags + mask, flags * mask, flags.maximum(mask)),
        "narrow_integers_wrap": lambda int8, uint8, int16: (int8 + int8, int8 * 3, uint8 + 200, -uint8, int16 * int16),
        "int64_is_exact": lambda huge: ((huge + 1).fmod(7), (huge * 3).fmod(11), (huge // 3) & 7, huge - (huge - 1)),
        "doubles": lambda double, row: (double + row, double.exp(), (double * 2).float()),
        "casts": lambda halves, ints, flags, uint8: (
            halves.long(),
            halves.int(),
            halves.bool(),
            ints.float(),
            ints.bool(),
            ints.to(torch.uint8),
            flags.float(),
            flags.long(),
            uint8.to(torch.int8),
        ),
        "casts_that_round": lambda x: (x.half().float() - x, (x.bfloat16().float() - x) / 8),
        "empty_operands": lambda empty, row: (empty + row, empty.exp(), row * 2),
    }


def logic():
    comparisons = (torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge)
    return {
        "compare_floats": lambda special, halves: [compare(special, halves + 0.5) for compare in comparisons],
        "compare_integers": lambda ints, divisors: [compare(ints, divisors) for compare in comparisons],
        "compare_with_scalars": lambda halves, ints: [
            compare(*pair) for compare in comparisons for pair in ((halves, 1), (ints, 2.5), (ints, 3))
        ],
        "compare_mixed_types": lambda ints, halves, flags, mask, huge: (
            ints < halves,
            flags == mask,
            flags > mask,
            flags == 0,
            huge > huge - 1,
        ),
        "classify": lambda special, ints: (special.isnan(), special.isinf(), special.isfinite(), ints.isnan()),
        "logical": lambda flags, mask, halves, ints: (
            flags.logical_and(mask),
            flags.logical_or(mask),
            flags.logical_xor(mask),
            flags.logical_not(),
            halves.logical_and(ints),
            halves.logical_not(),
        ),
        "bits_of_bools": lambda flags, mask: (flags & mask, flags | mask, flags ^ mask, ~flags, flags ^ True),
        "bits_of_integers": lambda ints, divisors, uint8: (
            ints & divisors,
            ints | divisors,
            ints ^ divisors,
            ~ints,
            ints & 6,
            ints | -8,
            ints ^ 5,
            ~uint8,
            uint8 & 15,
        ),
        "shifts": lambda ints, divisors, uint8: (
            ints.bitwise_left_shift(2),
            ints.bitwise_right_shift(1),
            ints.sign().bitwise_left_shift(divisors.abs()),
            ints.bitwise_right_shift(divisors.abs()),
            uint8.bitwise_left_shift(3),
            uint8.bitwise_right_shift(4),
        ),
        "where": lambda mask, flags, x, column, ints, special: (
            torch.where(mask, x, column),
            torch.where(flags, 1.5, x),
            torch.where(mask, ints, column),
            torch.where(mask, ints, -1),
            torch.where(mask, flags, ~flags),
            torch.where(special.isnan(), 0, special),
        ),
        "masked_fill": lambda x, mask, ints, flags, scalar: (
            x.masked_fill(mask, -torch.inf),
            x.masked_fill(flags, scalar),
            ints.masked_fill(mask, 7),
            flags.masked_fill(mask, True),
        ),
        "triangles": lambda x, matrix, mask: (x.tril(), matrix.tril(-1), matrix.tril(2), matrix.triu(1), mask.tril()),
    }


def half_precision():
    return {
        "arithmetic": lambda half, scalar: (half + half, half * 0.3, half / (half.abs() + 1), half * scalar, half**2),
        "promotion": lambda half, row, ints: (half + row, half * ints, half > row, half.long(), row.half()),
        "functions": lambda half: (half.exp(), half.tanh(), half.sigmoid(), functional.gelu(half), half.abs().rsqrt()),
        "reductions": lambda half: (half.sum(0), half.mean(-1), half.amax(1), half.cumsum(1), half.argmax(1)),
        "norms": lambda half: (half.softmax(-1), half.log_softmax(0), functional.layer_norm(half, [4], half[0])),
        "products": lambda half: (half @ half.t(), functional.conv1d(half[None], half[:2, :3, None])),
        "movement": lambda half, index, mask: (
            half[index],
            half.t(),
            half.masked_fill(mask, -2),
            functional.pad(half, (1, 0), value=0.5),
        ),
    }
