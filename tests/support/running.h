#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/compiler/compile.h"
#include "backend/formats/model_bytes.h"
#include "tests/support/check.h"
#include "tests/support/layers.h"
#include "tools/cases/run_arrays.h"
#include "tools/tensors/files.h"

namespace tare::test {

inline constexpr EngineChoice kBothEngines[] = {EngineChoice::kXnnpack, EngineChoice::kNative};

// Runs with the cache off, cold and warm, and sources poisoned on release. Fails the test unless all agree to the bit
// and the warm load reads nothing.
std::vector<Array> RunEveryWay(const Graph& graph, const std::vector<Array>& inputs,
                               EngineChoice engine = EngineChoice::kAuto, pthreadpool_t pool = nullptr);

// Each element within `tolerance` times the largest one expected.
::testing::AssertionResult IsClose(const Array& actual, std::span<const double> expected, double tolerance);

// A SmallModel, compiled.
class Loaded {
 public:
  Loaded(uint32_t seed, WeightCache* cache, EngineChoice engine = EngineChoice::kNative, pthreadpool_t pool = nullptr);

  const CacheStats& stats() const { return executable_->audit().stats; }
  // Whether it gives the very bits that it gives without a cache.
  bool IsRight();

 private:
  uint32_t seed_;
  EngineChoice engine_;
  std::unique_ptr<Executable> executable_;
};

// Options for a cache that commits only when told to or closed, and never waits for the disk.
CacheOptions QuickOptions();

// Opens the cache, loads and checks a SmallModel, and closes both.
CacheStats Launch(const std::string& path, uint32_t seed = 1, const CacheOptions& options = QuickOptions());

inline tools::ScratchFolder Scratch() { return Must(tools::ScratchFolder::Make()); }
inline std::string Contents(const std::string& path) { return Must(tools::ReadWholeFile(path)); }
inline void Overwrite(const std::string& path, std::string_view contents) {
  Must(tools::WriteWholeFile(path, contents));
}
inline ModelBytes InMemory(std::string contents) {
  const auto owner = std::make_shared<std::string>(std::move(contents));
  return ModelBytes::FromMemory("model", {std::as_bytes(std::span(*owner)), owner});
}

}  // namespace tare::test
