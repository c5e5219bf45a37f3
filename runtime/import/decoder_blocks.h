#pragma once

// The parts that decoders are made of. Each adds its nodes to the graph, and takes its tensors from the checkpoint by
// their names within the current layer. As with the graph's builder, an error does not stop the calls that follow.

#include "runtime/import/weights.h"

namespace tare::importer {

class DecoderBlocks {
 public:
  enum class HeadNorms { kNone, kQueryAndKey };
  enum class Gate { kSilu, kGelu };

  // The graph's inputs.
  struct Inputs {
    ValueId tokens, positions, scored_rows;
  };

  DecoderBlocks(const Architecture& model, GraphBuilder& graph, Weights& weights, const Inputs& inputs)
      : model_(model), graph_(graph), weights_(weights), inputs_(inputs) {}

  // The whole model, with its family's layers. Gives the logits.
  ValueId Decoder();

  bool Has(const std::string& name) const { return weights_.Has(prefix_ + name + ".weight"); }
  // Splits a fused matrix, and its bias, into equal parts.
  void SplitRows(const std::string& name, std::initializer_list<const char*> parts);

  ValueId Add(ValueId a, ValueId b) { return graph_.Add(Op::kAdd, {a, b}); }
  ValueId Multiply(ValueId a, ValueId b) { return graph_.Add(Op::kMultiply, {a, b}); }
  // The residual add after attention or a convolution. In the last layer it also drops the rows that need no logits.
  ValueId AddMixed(ValueId x, ValueId mixed);
  ValueId Norm(ValueId x, const std::string& name);
  ValueId Quantize(ValueId x) { return graph_.QuantizeRows(x, 1, kActivationGroup); }
  ValueId Linear(ValueId quantized, const std::string& name, MatrixRole role, size_t interleaved_head = 0);

  ValueId Attention(ValueId x, HeadNorms norms = HeadNorms::kNone);
  ValueId ShortConv(ValueId x, const std::string& name);
  ValueId GatedMlp(ValueId x, Gate gate = Gate::kSilu);
  ValueId Experts(ValueId x);

 private:
  bool HasLayer(size_t layer) const;
  ValueId Scale(ValueId x, double factor);
  Status FindHeadSize();
  // Cosines and sines, by token.
  Result<ValueId> RopeTable(const Rope& rope);
  void PairRotatedRows(const std::string& name, size_t rotated);

  const Architecture& model_;
  GraphBuilder& graph_;
  Weights& weights_;
  const Inputs inputs_;
  size_t layer_ = 0;
  std::string prefix_;  // of the current layer's names
  size_t head_size_ = 0;
  std::map<const Rope*, ValueId> rope_tables_;
};

}  // namespace tare::importer
