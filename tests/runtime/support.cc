#include "tests/runtime/support.h"

#include <algorithm>
#include <cstring>

#include "tests/support/check.h"
#include "tools/cases/case.h"
#include "tools/tensors/npy.h"

namespace tare::test {

void Ok(const Expected<>& outcome) {
  if (!outcome) throw std::runtime_error(outcome.error().message);
}

::testing::AssertionResult Fails(const Expected<>& outcome, tare_status status, std::string_view part) {
  const Error& error = outcome.error();
  if (error.status == status && error.message.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "status " << error.status << ", \"" << error.message << '"';
}

::testing::AssertionResult Fails(tare_status outcome, tare_status status, std::string_view part) {
  return Fails(Expected<>(outcome), status, part);
}

std::vector<size_t> Extents(const tare_shape& shape) { return {shape.dims, shape.dims + shape.rank}; }

std::string ReadFile(const std::string& path) { return Must(tools::ReadWholeFile(path)); }

void WriteFile(const std::string& path, std::string_view contents) { Must(tools::WriteWholeFile(path, contents)); }

std::string CaseFile(std::string_view name) { return Concat(TARE_TESTS_DIR "/cases/", name); }

Floats CaseFloats(std::string_view name) {
  const tools::Array array = Must(tools::ReadNpy(CaseFile(name)));
  Floats numbers(array.size());
  std::memcpy(numbers.data(), array.bytes.data(), array.bytes.size());
  return numbers;
}

Floats RunOnce(Session& session, const Floats& input) {
  Floats output(session.outputs()[0].bytes / sizeof(float));
  Ok(session.Run({In(input)}, {Out(output)}));
  return output;
}

bool UsesXnnpack(const Model& model) {
  Context context = Ok(Context::Create({.threads = 1}));
  const Session session = Ok(Session::Open(context, model, {.profile = true}));
  const auto is_on_xnnpack = [](const auto& step) { return std::string_view(step.engine) == "xnnpack"; };
  return std::ranges::any_of(session.timings(), is_on_xnnpack);
}

Context ApiTest::Cached(tare_context_options options) const {
  if (options.cache.kind == TARE_FILE_NONE) options.cache = tare_path(cache_path.c_str());
  return Ok(Context::Create(options));
}

Floats ApiTest::RunChecked(Session& session) {
  Ok(session.Resize({Dims({3, 64})}));
  Floats output = RunOnce(session, CaseFloats("gated_qb4/run0_in0.npy"));
  const auto bytes = std::as_bytes(std::span(output));
  const tools::Array actual{{}, {3, 24}, {bytes.begin(), bytes.end()}};
  const tools::Array expected = Must(tools::ReadNpy(CaseFile("gated_qb4/run0_out0.npy")));
  Must(tools::CompareOutputs({&actual, 1}, {&expected, 1}, Must(tools::ReadCase(CaseFile("gated_qb4"))).tolerance));
  return output;
}

tare_stats ApiTest::Launch(const tare_context_options& options) const {
  Context context = Cached(options);
  Session session = Ok(Session::Open(context, model));
  RunChecked(session);
  return session.stats();
}

}  // namespace tare::test
