#pragma once

#include <string>
#include <vector>

#include "tests/support/layers.h"

namespace tare::test {

// Writes a payload of one quantized linear layer, in the ways that exporters have over time.
struct PayloadStyle {
  enum Constants { kNamed, kAfterGraph, kEmbedded } constants = kNamed;
  bool inline_scales = false;
  bool quantize_by_flag = false;  // in place of a convert node
  uint32_t linear_flags = 0;
};

struct WrittenPayload {
  std::string bytes;
  std::vector<std::pair<std::string, std::string>> named;  // name and contents
};

WrittenPayload WritePayload(const Layer& layer, uint32_t rows, const PayloadStyle& style);

}  // namespace tare::test
