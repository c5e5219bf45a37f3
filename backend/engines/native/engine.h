#pragma once

// The native engine exists for what XNNPACK cannot give: packed layouts that are the same on every CPU of a kind and
// can be read back, GGUF's weight formats, and a transformer's operators fused around a KV cache. An operator is a row
// in a table of engine.cc, row_chain.cc or elementwise.cc.

#include "backend/engines/engine.h"
#include "kernels/kernels.h"

namespace tare {

// Tare's own kernels: linear layers with dynamically quantized input, a transformer's operators, and all that an
// ExecuTorch program does between its payloads.
class NativeEngine final : public Engine {
 public:
  explicit NativeEngine(const kernels::KernelSet& kernels) : kernels_(kernels) {}

  // With the best kernels for this CPU.
  static const NativeEngine& ForHost();

  const kernels::KernelSet& kernels() const { return kernels_; }

  std::string_view name() const override { return "native"; }
  Status CanRun(const Graph& graph, const Node& node) const override;
  std::optional<ValueId> Legalize(GraphEditor& editor, const Node& node) const override;
  bool Joins(const Graph& graph, std::span<const Node* const> step, const Node& next) const override;
  std::vector<Job> PackingJobs(const Graph& graph, const Node& node) const override;
  Result<std::unique_ptr<Step>> Bind(const StepContext& context) const override;

 private:
  const kernels::KernelSet& kernels_;
};

}  // namespace tare
