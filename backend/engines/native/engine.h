#pragma once

#include "backend/engines/engine.h"
#include "kernels/kernels.h"

namespace tare {

// Runs linear layers with dynamically quantized input, small fp32 products, and a decoder's operators, on Tare's own
// kernels.
class NativeEngine final : public Engine {
 public:
  explicit NativeEngine(const kernels::KernelSet& kernels) : kernels_(kernels) {}

  // With the best kernels for this CPU.
  static const NativeEngine& ForHost();

  const kernels::KernelSet& kernels() const { return kernels_; }

  std::string_view name() const override { return "native"; }
  bool merges_nodes() const override { return false; }
  Status CanRun(const Graph& graph, const Node& node) const override;
  std::vector<Job> PackingJobs(const Graph& graph, const Node& node) const override;
  Result<std::unique_ptr<Step>> Bind(const StepContext& context) const override;

 private:
  const kernels::KernelSet& kernels_;
};

}  // namespace tare
