#pragma once

#include "backend/graph/builder.h"
#include "tools/import/checkpoint.h"
#include "tools/import/transfer.h"

namespace tare::tools {

// Turns a checkpoint's tensors into constants of a graph: chooses each one's type, and notes the transfer that will
// make it. As with the builder, a mistake does not stop the calls that follow.
class Weights {
 public:
  Weights(TensorTable tensors, std::optional<DataType> wanted, GraphBuilder& graph)
      : tensors_(std::move(tensors)), wanted_(wanted), graph_(graph) {}

  bool ok() const { return mistake_.ok(); }
  bool Has(const std::string& name) const { return tensors_.contains(name); }
  // Of a tensor that has not been taken yet; 0 if it is missing.
  uint64_t Rows(const std::string& name) const;

  // Each of these takes its tensors out of the table.
  std::vector<Tensor> Take(const std::string& name);
  ValueId Vector(const std::string& name, size_t interleaved_head = 0);
  ValueId FloatMatrix(const std::string& name);
  ValueId Matrix(const std::string& name, size_t interleaved_head = 0);
  // The matrix that scores tokens. Its errors reach the logits undiluted, so it gets qc8 in place of qb4.
  ValueId OutputMatrix(const std::string& name);
  // `which` is "gate_proj", "up_proj" or "down_proj", stacked, fused or one for each expert.
  ValueId Experts(const std::string& prefix, const std::string& which, size_t experts);

  // Fails with the first mistake, or with a tensor that nothing took.
  Result<std::vector<std::shared_ptr<Transfer>>> Finish() &&;

 private:
  void Note(const Status& mistake);
  DataType TypeFor(const std::vector<Tensor>& parts) const;
  void Unfuse(const std::string& prefix, size_t experts);
  ValueId Add(const std::string& name, std::vector<Tensor> parts, DataType type, size_t rank, size_t interleaved_head);

  TensorTable tensors_;
  std::optional<DataType> wanted_;
  GraphBuilder& graph_;
  std::vector<std::shared_ptr<Transfer>> transfers_;
  Status mistake_;
};

}  // namespace tare::tools
