#include "runtime/import/decoder_graph.h"

#include "runtime/import/decoder_blocks.h"

namespace tare::importer {
namespace {

// Tools save a tied matrix under either name, or both. As in transformers, two that differ are not tied after all.
Status KeepTiedMatrixOnce(TensorTable& tensors) {
  if (!tensors.contains(kOutputMatrix)) return {};
  const Tensor& embedding = tensors.try_emplace(kEmbeddingMatrix, tensors[kOutputMatrix]).first->second[0];
  TARE_ASSIGN(const bool same, HaveSameValues(embedding, tensors[kOutputMatrix][0]));
  if (same) tensors.erase(kOutputMatrix);
  return {};
}

// Lists the matrices of floats in `float_matrices`.
Result<DecoderPlan> Plan(const Architecture& architecture, TensorTable tensors, const Weights::Choice& choice,
                         std::vector<FloatMatrix>& float_matrices) {
  GraphBuilder graph;
  Weights weights(std::move(tensors), choice, graph);
  const auto list = [&] { return graph.Input(DataType::kInt32, {kMaxBatchTokens}, /*dynamic_axes=*/1); };
  graph.Output(DecoderBlocks(architecture, graph, weights, {list(), list(), list()}).Decoder());
  float_matrices = weights.float_matrices();
  DecoderPlan plan;
  TARE_ASSIGN(plan.converters, std::move(weights).Finish());
  TARE_ASSIGN(plan.graph, std::move(graph).Build().In("the tensors' shapes do not fit the architecture"));
  return plan;
}

}  // namespace

Result<DecoderPlan> PlanDecoder(const Architecture& architecture, TensorTable tensors, std::optional<DataType> wanted) {
  if (architecture.context_limit == 0) return BadModel("the context length is 0");
  if (architecture.tied == true) TARE_TRY(KeepTiedMatrixOnce(tensors));
  std::vector<FloatMatrix> float_matrices;
  Weights::Choice choice{wanted};
  if (!wanted) {  // a first plan finds out what there is to spend the bits on
    TARE_TRY(Plan(architecture, tensors, choice, float_matrices).status());
    choice.for_floats = AllocateBits(float_matrices);
  }
  return Plan(architecture, std::move(tensors), choice, float_matrices);
}

}  // namespace tare::importer
