"""Sessions: what goes in, and what comes out."""

import ctypes
import json
from pathlib import Path

import numpy as np
import pytest

import tare
from tare import _arrays

TESTS = Path(__file__).parents[1]
CASES = [
    *(f"cases/{name}" for name in ["channels_last", "data_file", "delegated_bf16", "delegated_fp16", "delegated_int8"]),
    *(f"programs/{name}" for name in ["bert", "ops_channels_last", "ops_logic", "ops_scalars", "ops_symbolic_sizes"]),
]


class Tensor:
    """Has nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Bfloat16Tensor:
    def __init__(self, bits):
        self.bits = bits

    def __dlpack__(self, **_):
        capsule = self.bits.__dlpack__()
        ctypes.c_uint8.from_address(_arrays._capsule_pointer(capsule, b"dltensor") + 20).value = 4
        return capsule


def load(path):
    """As float32, if the file holds bfloat16."""
    array = np.load(path)
    return (array.view("u2").astype("u4") << 16).view("f4") if array.dtype.kind == "V" else array


def rows(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 64), np.float32)


@pytest.mark.parametrize("name", CASES)
def test_cases_give_their_outputs(name):
    folder = TESTS / name
    case, sessions = json.loads((folder / "case.json").read_text()), {}
    for run in case["runs"]:
        if (method := run["method"]) not in sessions:
            data_files = [folder / file for file in case.get("data", [])]
            sessions[method] = tare.Session(folder / "model.pte", data_files=data_files, method=method, threads=1)
        outputs = sessions[method].run(*(np.load(folder / tensor["file"]) for tensor in run["inputs"]))
        for found, tensor in zip(outputs, run["outputs"], strict=True):
            expected = load(folder / tensor["file"])
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape), method
            found, expected = (
                np.nan_to_num(array.astype("f8"), nan=7, posinf=8, neginf=9) for array in (found, expected)
            )
            assert np.linalg.norm(found - expected) <= case["tolerance"] * np.linalg.norm(expected), method


def test_any_layout_of_an_input_gives_the_same_bits(gated):
    session, random = tare.Session(gated), np.random.default_rng(1)
    for seed in range(20):
        x = rows(random.integers(1, 41), seed)
        (expected,) = session.run(x)
        misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)  # and read-only
        strided, backwards = np.repeat(x, 2, axis=1)[:, ::2], x[::-1].copy()[::-1]
        for form in (
            misaligned,
            strided,
            backwards,
            np.asfortranarray(x),
            x.astype(">f4"),
            x.tolist(),
            Tensor(strided),
        ):
            np.testing.assert_array_equal(session.run(form)[0], expected)


def test_a_tensor_of_pytorchs_is_detached_and_given_its_sign(gated):
    session, x = tare.Session(gated), rows(2)
    negated = Tensor(-x)
    negated.detach, negated.resolve_neg = lambda: negated, lambda: Tensor(x)
    np.testing.assert_array_equal(session.run(negated)[0], session.run(x)[0])


def test_inputs_in_the_models_layout_are_not_copied(cases):
    (port,) = tare.Session(cases / "channels_last/model.pte").inputs
    assert port.dim_order == (0, 2, 3, 1)
    image = np.zeros([port.shape[axis] for axis in port.dim_order], np.float32).transpose(0, 3, 1, 2)
    for form in (image, Tensor(image)):
        assert _arrays.to_buffer(_arrays.as_input(form, port, ""), port).ctypes.data == image.ctypes.data


def test_bfloat16_comes_through_dlpack_or_is_rounded_from_float32(cases):
    session = tare.Session(cases / "delegated_bf16/model.pte", method="unary")
    x = load(cases / "delegated_bf16/unary0_in0.npy")
    bits = (x.view("u4") >> 16).astype("u2")
    np.testing.assert_array_equal(session.run(Bfloat16Tensor(bits))[0], session.run(x)[0])
    with pytest.raises(TypeError, match="input 0 is uint16, but the model expects bfloat16"):
        session.run(bits)

    floats = np.array([0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0xFFFFFFFF], "u4").view("f4")
    rounded = _arrays.as_input(floats, session.inputs[0], "").view("u2")
    assert rounded.tolist() == [0x3F80, 0x3F82, 0x3F81, 0x7F80, 0x7FC0]


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ([], ValueError, r"has 1 input\(s\), but got 0"),
        ([rows(2)] * 2, ValueError, "but got 2"),
        ([rows(2).astype("f8")], TypeError, "input 0 is float64, but the model expects float32"),
        ([rows(2).view("i4")], TypeError, "input 0 is int32"),
        ([Bfloat16Tensor(np.zeros((2, 64), "u2"))], TypeError, "input 0 is bfloat16"),
        ([None], TypeError, "input 0 is object"),
        ([[[1], [2, 3]]], ValueError, "input 0 is not an array"),
        ([rows(41)], ValueError, r"shape \[41, 64\], but the model expects fp32 \[<=40, <=64\]"),
        ([rows(2).ravel()], ValueError, r"shape \[128\]"),
        ([np.float32(1)], ValueError, r"shape \[\]"),
        ([np.zeros([1] * 7, "f4")], ValueError, "rank 7"),
    ],
)
def test_a_wrong_input_is_refused_and_harms_nothing(gated, inputs, error, message):
    session = tare.Session(gated)
    (expected,) = session.run(rows(2))
    with pytest.raises(error, match=message) as caught:
        session.run(*inputs)
    assert caught.value.status == tare.Status.BAD_ARGUMENT
    np.testing.assert_array_equal(session.run(rows(2))[0], expected)


def test_python_numbers_are_not_cut_to_fit(language_model):
    session = tare.Session(language_model)
    with pytest.raises(TypeError, match="input 0 is float64"):
        session.run([1.5], [0], [0])
    with pytest.raises(ValueError, match="not an array of int32"):
        session.run([2**32 + 1], [0], [0])


def test_outputs_outlast_later_runs_and_the_session(gated):
    with tare.Session(gated) as session:
        (first,) = session.run(rows(3))
        kept = first.copy()
        session.run(rows(3, seed=1))
        assert session.outputs[0].shape == (3, 24)
        assert (session.inputs[0].type, session.inputs[0].dynamic_axes) == ("fp32", (0, 1))
    np.testing.assert_array_equal(first, kept)
    session.close()
    with pytest.raises(ValueError, match="the session is closed"):
        session.run(rows(3))


def test_state_is_saved_restored_and_reset(programs, tmp_path):
    session = tare.Session(programs / "llm_plain_attention/model.pte")
    assert session.state.buffers > 0
    (fresh,) = session.run([[5]], [1])
    session.run([[7]], [0])
    session.save_state(tmp_path / "state", b"a\0note")
    (after_seven,) = session.run([[5]], [1])
    assert not np.array_equal(fresh, after_seven)
    session.reset()
    np.testing.assert_array_equal(session.run([[5]], [1])[0], fresh)
    assert session.restore_state(tmp_path / "state") == b"a\0note"
    np.testing.assert_array_equal(session.run([[5]], [1])[0], after_seven)


def test_a_session_tells_of_its_load_and_its_runs(gated):
    session = tare.Session(gated.read_bytes(), profile=True)
    session.run(rows(3))
    assert session.stats.misses == len({row.entry_key for row in session.audit}) > 0
    assert sum(operator.count for operator in session.graph.operators) == session.graph.nodes
    assert session.timings[-1].outputs == [tare.Operand("fp32", (3, 24))]
    assert sum(kind.count for kind in session.kind_timings) == len(session.timings)
