#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tools/tensors/array.h"

namespace tare::tools {

// A model with calls to make on it, and their expected results. docs/command.md describes case.json.
struct Case {
  struct Tensor {
    std::string path;
    Shape dim_order;  // empty for row-major
  };
  struct Run {
    std::string method;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
  };

  std::string model;
  std::vector<std::string> data;
  std::vector<Run> runs;
  double tolerance = 0;
  bool fully_delegated = true;
};

Result<Case> ParseCase(std::string_view text, const std::filesystem::path& folder);
Result<Case> ReadCase(const std::filesystem::path& folder);

// The folders with a case.json at or under the paths, sorted. A path without any is an error.
Result<std::vector<std::filesystem::path>> FindCases(std::span<const std::string> paths);

Result<std::vector<Array>> ReadArrays(std::span<const Case::Tensor> tensors);

// In L2. Fails if they differ in type or shape, or in an element that is not finite.
Result<double> RelativeDistance(const Array& actual, const Array& expected);

// Fails if any output differs in type or shape, or is further than `tolerance` in relative L2 distance.
// A tolerance of 0.1 or more says little, so then the largest element must be in the same place too.
Status CompareOutputs(std::span<const Array> actual, std::span<const Array> expected, double tolerance);

}  // namespace tare::tools
