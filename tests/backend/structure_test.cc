#include "backend/graph/structure.h"

#include <set>

#include "tests/support/running.h"

namespace tare::test {
namespace {

// One delegate serves all payloads of one fingerprint.
TEST(Structure, WhateverChangesTheResultChangesTheFingerprint) {
  GraphBuilder builder;
  const ValueId x = builder.Input(DataType::kFp32, {2, 2, 2}), y = builder.Input(DataType::kFp32, {2, 2, 2});
  builder.Output(builder.Add(Op::kTranspose, {builder.Add(Op::kSubtract, {x, y})}, Permutation{{0, 2, 1}}));
  const Graph original = Must(std::move(builder).Build());
  const std::function<void(Graph&)> changes[] = {
      [](Graph& g) { g.nodes[0].op = Op::kAdd; },
      [](Graph& g) { std::ranges::reverse(g.nodes[0].inputs); },
      [](Graph& g) { g.nodes[0].limits.min = 0; },
      [](Graph& g) { g.nodes[0].limits.max = 0; },
      [](Graph& g) {
        g.nodes[1].attributes = Permutation{{1, 0, 2}};
      },
      [](Graph& g) { g.values[0].type = DataType::kFp16; },
      [](Graph& g) { g.values[0].shape[0] = 1; },
      [](Graph& g) { g.values[0].quantization.scale = 2; },
      [](Graph& g) { g.values[0].quantization.zero_point = 2; },
      [](Graph& g) { std::ranges::reverse(g.inputs); },
      [](Graph& g) { g.inputs[0].dynamic_axes = 1; },
      [](Graph& g) { g.outputs[0].value = g.nodes[0].outputs[0]; },
  };
  std::set<Digest> seen = {FingerprintStructure(original).Finish()};
  for (const auto& change : changes) {
    Graph changed = original;
    change(changed);
    EXPECT_TRUE(seen.insert(FingerprintStructure(changed).Finish()).second) << &change - changes;
  }
  Graph renumbered = original;
  renumbered.nodes[0].number = 7;
  EXPECT_EQ(FingerprintStructure(renumbered).Finish(), FingerprintStructure(original).Finish());
}

}  // namespace
}  // namespace tare::test
