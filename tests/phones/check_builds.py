"""What the ios and android presets have in common."""

import pytest
from toolchains import ROOT, batches

each_phone = pytest.mark.parametrize("phone", ["ios", "android"])


@each_phone
def test_all_sources_compile_without_a_warning(libraries, phone):
    if libraries[phone].errors:
        pytest.fail(libraries[phone].errors, pytrace=False)


@each_phone
def test_the_preset_builds_the_whole_product(builds, phone):
    sources = "".join(source for source, _ in batches(builds[phone]))
    parts = ["backend/engines/xnnpack/", "runtime/api/", "runtime/text/", "runtime/import/"]
    for part in [*parts, {"ios": "kernels/neon_i8mm.cc", "android": "runtime/java/"}[phone]]:
        assert f'"{ROOT}/{part}' in sources


@each_phone
def test_an_old_libcxx_is_refused_by_name(toolchains, tmp_path, phone):
    (tmp_path / "cstddef").write_text("#define _LIBCPP_VERSION 15006\n")
    flags = " ".join([f"-I{tmp_path}", *toolchains[phone].flags])
    refused = toolchains[phone].configure(tmp_path / "build", f"-DCMAKE_CXX_FLAGS={flags}")
    assert refused.returncode != 0
    assert "needs libc++ 16" in " ".join(refused.stderr.split())
