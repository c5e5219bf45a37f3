#pragma once

// What the tests of the public API share. Their programs link a shared library of Tare's, as an app would.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <span>
#include <stdexcept>
#include <string>
#include <tare/tare.hpp>
#include <vector>

#include "tools/tensors/files.h"

namespace tare::test {

using Floats = std::vector<float>;

// GoogleTest reports the exception as a failure of the running test.
void Ok(const Expected<>& outcome);
template <typename T>
T Ok(Expected<T> outcome) {
  Ok(static_cast<const Expected<>&>(outcome));
  return *std::move(outcome);
}

// Whether it failed with this status, and a message that has `part` in it.
::testing::AssertionResult Fails(const Expected<>& outcome, tare_status status, std::string_view part);
::testing::AssertionResult Fails(tare_status outcome, tare_status status, std::string_view part);

std::vector<size_t> Extents(const tare_shape& shape);
std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, std::string_view contents);

// A file of tests/cases.
std::string CaseFile(std::string_view name);
Floats CaseFloats(std::string_view name);

// Of a session with one fp32 input and one fp32 output, at its present shapes.
Floats RunOnce(Session& session, const Floats& input);

// Whether that is the default engine on this CPU, for the first node.
bool UsesXnnpack(const Model& model);

// Has a scratch folder, and a model of three qb4 layers that takes [<=40, 64] and gives [<=40, 24].
class ApiTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kLayers = 3;

  Context Cached(tare_context_options options = {}) const;
  // Runs the model on three rows, and checks the answer against PyTorch's.
  static Floats RunChecked(Session& session);
  // Opens the model in a context of its own, and runs it. The strings of the result are gone.
  tare_stats Launch(const tare_context_options& options = {}) const;

  const tools::ScratchFolder folder = *tools::ScratchFolder::Make();
  const std::string cache_path = folder / "weights.cache";
  const std::string model_path = CaseFile("gated_qb4/model.pte");
  const Model model = Ok(Model::Open(model_path));
  // Where XNNPACK has the GELU, it is spelled out with two constants.
  const uint64_t entries = kLayers + (UsesXnnpack(model) ? 2 : 0);
};

}  // namespace tare::test
