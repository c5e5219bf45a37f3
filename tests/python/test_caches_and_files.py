"""Options, caches, model files, and the errors that they raise."""

import errno
import logging
import pickle

import numpy as np
import pytest

import tare

X = np.linspace(-1, 1, 128, dtype=np.float32).reshape(2, 64)


def test_options_go_over_the_environment(gated, tmp_path, monkeypatch):
    monkeypatch.setenv("TARE_CACHE", str(tmp_path / "ambient"))
    monkeypatch.setenv("TARE_THREADS", "3")
    assert (tare.Context().threads, tare.Context(threads=1).threads) == (3, 1)
    assert tare.Session(gated, cache="").stats.mapped_bytes == 0
    tare.Session(gated, cache=tmp_path / "named é", cache_max_bytes="1M", skip_checksums=True, engine="native").close()
    assert {path.stem for path in tmp_path.iterdir()} == {"named é"}
    assert tare.Session(gated).stats.hits == 0
    assert tare.Session(gated).stats.misses == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thread": 2}, "no option 'thread' here; there are: cache, "),
        ({"threads": -1}, "threads: '-1' must be a number"),
        ({"engine": "fast"}, "must be auto, xnnpack or native"),
        ({"cache": False}, "cache must be a str or a path"),
        ({"cache": "a\0b"}, "null character"),
        ({"method": "backward"}, "backward"),
    ],
)
def test_a_wrong_option_is_named(gated, options, message):
    with pytest.raises(tare.BadArgumentError, match=message):
        tare.Session(gated, **options)


def test_a_shared_context_looks_after_its_cache(gated, tmp_path):
    with tare.Context(cache=tmp_path / "cache") as context:
        context.fill_cache(gated)
        session = tare.Session(gated, context=context)
        assert (session.stats.misses, session.stats.hits) == (0, context.cache_info().entries)
        with pytest.raises(ValueError, match="give threads to the context"):
            tare.Session(gated, context=context, threads=1)
        (expected,) = session.run(X)
        context.verify_cache()
        context.prune_cache(max_bytes=1)
        assert context.cache_info().entries == 0
        context.clear_cache()
    session.release_memory()
    np.testing.assert_array_equal(session.run(X)[0], expected)
    with pytest.raises(ValueError, match="the context is closed"):
        context.cache_info()


def test_the_log_goes_to_logging(gated, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "tare"):
        tare.Session(gated, cache=tmp_path)
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]
    assert str(tmp_path) in caplog.messages[0]


def test_errors_carry_their_cause(gated, cases, tmp_path):
    missing = tmp_path / "missing"
    for call in (tare.Session, tare.Text, tare.verify, lambda path: tare.import_model(path, tmp_path / "out.tare")):
        with pytest.raises(FileNotFoundError, match="missing") as caught:
            call(missing)
        assert (caught.value.errno, caught.value.status) == (errno.ENOENT, tare.Status.IO_ERROR)
    assert type(pickle.loads(pickle.dumps(caught.value))) is tare.MissingFileError
    with pytest.raises(tare.BadModelError):
        tare.Session(gated.read_bytes()[:1000])
    with pytest.raises(tare.UnsupportedError, match="tokenizer"):
        tare.Text(gated)


def test_a_model_is_packed_checked_and_unpacked(cases, tmp_path):
    source, packed = cases / "data_file", tmp_path / "packed.tare"
    tare.pack(source / "model.pte", packed, data_files=source / "weights.ptd")
    info = tare.describe(packed)
    assert sorted(info.methods) == ["decode", "prefill"]
    assert info.packed_target in tare.pack_targets()
    tare.verify(packed)
    tare.unpack(packed, tmp_path / "model.pte", data_files=[tmp_path / "weights.ptd"])
    for name in ("model.pte", "weights.ptd"):
        assert (tmp_path / name).read_bytes() == (source / name).read_bytes()

    damaged = bytearray(packed.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    with pytest.raises(tare.BadModelError):
        tare.verify(bytes(damaged))


def test_an_import_reports_its_progress_and_conversions(checkpoint, tmp_path):
    told = []
    report = tare.import_model(checkpoint, tmp_path / "m.tare", weights="qb8", progress=lambda *both: told.append(both))
    assert (told[0][0], told[-1][0]) == (0, told[-1][1])
    assert report.has_tokenizer
    assert report.file_bytes == (tmp_path / "m.tare").stat().st_size
    assert ("BF16", "qb8") in [(conversion.from_, conversion.to) for conversion in report.conversions]
