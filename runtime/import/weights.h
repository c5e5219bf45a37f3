#pragma once

#include "backend/graph/builder.h"
#include "runtime/import/bit_allocation.h"
#include "runtime/import/checkpoint.h"
#include "runtime/import/tensor_converter.h"

namespace tare::importer {

// Turns a checkpoint's tensors into constants of a graph: chooses each one's type, and notes the converter that will
// make it. As with the builder, an error does not stop the calls that follow.
class Weights {
 public:
  struct Choice {
    std::optional<DataType> for_all;
    MatrixTypes for_floats;  // otherwise. One that is missing gets qb8
  };
  // A part of a fused matrix, and its rows in relation to the other parts'.
  struct Share {
    std::string stem;
    uint64_t share;
  };
  struct RowRun {
    uint64_t first, count;
  };

  Weights(TensorTable tensors, const Choice& choice, GraphBuilder& graph)
      : tensors_(std::move(tensors)), choice_(choice), graph_(graph) {}

  bool ok() const { return first_error_.ok(); }
  void RecordError(const Status& error);
  bool Has(const std::string& name) const { return tensors_.contains(name); }
  // The shape of a tensor that has not been taken yet; 0 if it is missing.
  uint64_t Rows(const std::string& name) const;
  uint64_t Columns(const std::string& name) const { return Has(name) ? tensors_.at(name)[0].columns : 0; }

  // These change STEM.weight and STEM.bias, where there are such.
  void SplitRows(const std::string& stem, const std::vector<Share>& parts);
  // Puts the runs of each head in this order. Together they make a head.
  void ReorderRows(const std::string& stem, const std::vector<RowRun>& runs);

  // Each of these takes its tensors out of the table.
  ValueId Vector(const std::string& name, size_t interleaved_head = 0);
  ValueId Fp32Matrix(const std::string& name);
  ValueId Matrix(const std::string& name, const MatrixPlace& place, size_t interleaved_head = 0);
  // `which` is "gate_proj", "up_proj" or "down_proj", stacked, fused or one for each expert.
  ValueId Experts(const std::string& prefix, const std::string& which, size_t experts, const MatrixPlace& place);

  // Those taken so far whose type is open to choice.
  const std::vector<FloatMatrix>& float_matrices() const { return float_matrices_; }
  // Fails with the first error, or with a tensor that nothing took.
  Result<std::vector<std::shared_ptr<TensorConverter>>> Finish() &&;

 private:
  std::vector<Tensor> Take(const std::string& name);
  // As one tensor, a bias with each value in a row of its own. None if its rows are no multiple of `divisor`.
  std::optional<Tensor> TakeRows(const std::string& name, uint64_t divisor);
  DataType ChooseType(const std::string& name, const MatrixPlace& place);
  void Unfuse(const std::string& prefix, size_t experts);
  ValueId Add(const std::string& name, std::vector<Tensor> parts, DataType type, size_t rank, size_t interleaved_head);

  TensorTable tensors_;
  const Choice& choice_;
  GraphBuilder& graph_;
  std::vector<std::shared_ptr<TensorConverter>> converters_;
  std::vector<FloatMatrix> float_matrices_;
  Status first_error_;
};

}  // namespace tare::importer
