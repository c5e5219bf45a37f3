#pragma once

// Transformers spelled out in small operators, as an exporter leaves them. The seed picks among the spellings.

#include "backend/graph/expression.h"
#include "tests/support/layers.h"

namespace tare::test {

// A graph in the making, as a program's reader would write it.
class GraphDraft {
 public:
  explicit GraphDraft(uint32_t seed);

  // `shape` is the upper bound of the axes in `dynamic_axes`.
  Expr Input(DataType type, const Shape& shape, uint32_t dynamic_axes = 0);
  Expr Weights(const Shape& shape, float scale = 1);
  Graph Finish(std::initializer_list<Expr> outputs) &&;

  size_t Pick(size_t choices) { return Between(random, 0, choices - 1); }

  Random random;
  Graph graph;
  GraphEditor editor{graph};
};

struct TransformerShape {
  size_t layers = 1, batch = 1, most_tokens = 80, heads = 4, kv_heads = 2, head_size = 16;

  size_t width() const { return heads * head_size; }
};

// From fp32 [batch, <= most_tokens, width] to the same. Each layer has two norms, two rotary embeddings, one attention
// and one activation.
Graph SpelledOutTransformer(uint32_t seed, const TransformerShape& shape);

}  // namespace tare::test
