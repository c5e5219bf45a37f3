#include <cmath>
#include <numeric>

#include "backend/engines/native/matrix.h"
#include "backend/engines/native/steps.h"

namespace tare::native {
namespace {

// Each chosen expert runs once, on all the tokens that chose it. The others' weights are not touched.
class ExpertsStep final : public Step {
 public:
  ExpertsStep(const kernels::KernelSet& set, const StepContext& context)
      : kernels_(set.decoder),
        node_(*context.nodes[0]),
        routing_(node_.get<Routing>()),
        packed_(context.packed[0]),
        pool_(context.pool),
        ranking_(packed_.size() / kMatrices) {
    const std::vector<Matrix> matrices = MatricesOf(context.graph, node_);
    for (size_t i = 0; i < kMatrices; ++i) linears_.push_back(matrices[i].Linear(set));
    width_ = linears_[kDown].shape().channels;
    inner_ = linears_[kDown].shape().depth;
  }

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    tokens_ = shapes[node_.inputs[0]][0];
    choices_.resize(tokens_ * routing_.experts_per_token);
    quantized_bytes_ = 0;
    for (const QuantizedLinear& linear : linears_) {
      quantized_bytes_ = std::max<size_t>(quantized_bytes_, RoundUp(linear.quantized_bytes(tokens_), kAlignment));
    }
    return quantized_bytes_ + tokens_ * (width_ + 3 * inner_) * sizeof(float);
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    const float* logits = AddressOf<float>(addresses, node_.inputs[1]);
    for (size_t token = 0; token < tokens_; ++token) Route(token, logits + token * ranking_.size());
    std::ranges::sort(choices_, {}, [](const Choice& choice) { return std::pair(choice.expert, choice.token); });

    float* output = AddressOf<float>(addresses, node_.outputs[0]);
    std::fill_n(output, tokens_ * width_, 0.0F);
    for (auto first = choices_.begin(); first != choices_.end();) {
      const auto end = std::ranges::upper_bound(choices_, first->expert, {}, &Choice::expert);
      AddExpert({first, end}, AddressOf<float>(addresses, node_.inputs[0]), scratch, output);
      first = end;
    }
    return {};
  }

 private:
  enum Which : size_t { kGate, kUp, kDown, kMatrices };

  struct Choice {
    uint32_t expert;
    uint32_t token;
    float weight;
  };

  void Route(size_t token, const float* logits) {
    const size_t chosen = routing_.experts_per_token;
    // NaN ranks first, so that the order is total and the NaN shows in the output.
    const auto rank = [logits](uint32_t i) { return std::pair(std::isnan(logits[i]) ? -INFINITY : -logits[i], i); };
    std::iota(ranking_.begin(), ranking_.end(), 0);
    std::ranges::partial_sort(ranking_, ranking_.begin() + chosen, {}, rank);
    const auto exp_logit = [&](size_t place) { return std::exp(logits[ranking_[place]] - logits[ranking_[0]]); };
    float total = 0;
    for (size_t i = 0; i < (routing_.normalize ? chosen : ranking_.size()); ++i) total += exp_logit(i);
    for (size_t i = 0; i < chosen; ++i) {
      choices_[token * chosen + i] = {ranking_[i], static_cast<uint32_t>(token), exp_logit(i) / total};
    }
  }

  void AddExpert(std::span<const Choice> choices, const float* input, std::byte* scratch, float* output) const {
    const size_t count = choices.size();
    auto* rows = reinterpret_cast<float*>(scratch + quantized_bytes_);
    float* gate = rows + count * width_;
    float* up = gate + count * inner_;
    float* gated = up + count * inner_;
    const auto quantize = [&](Which which, const float* x) {
      linears_[which].Quantize(x, kernels::FloatType::kFp32, count, scratch, pool_);
    };
    const auto multiply = [&](Which which, float* y) {
      linears_[which].Run(scratch, count, packed_[choices[0].expert * kMatrices + which].data(), {.data = y}, pool_);
    };

    for (size_t i = 0; i < count; ++i) std::copy_n(input + choices[i].token * width_, width_, rows + i * width_);
    quantize(kGate, rows);
    multiply(kGate, gate);
    if (linears_[kUp].activation_layout() != linears_[kGate].activation_layout()) quantize(kUp, rows);
    multiply(kUp, up);
    kernels_.swiglu(gate, up, count * inner_, gated);
    quantize(kDown, gated);
    multiply(kDown, rows);
    for (size_t i = 0; i < count; ++i) {
      const auto [expert, token, weight] = choices[i];
      for (size_t k = 0; k < width_; ++k) output[token * width_ + k] += weight * rows[i * width_ + k];
    }
  }

  const kernels::DecoderKernels& kernels_;
  const Node& node_;
  const Routing routing_;
  const std::vector<Bytes> packed_;
  pthreadpool_t pool_;
  std::vector<uint32_t> ranking_;  // of the experts, for one token
  std::vector<QuantizedLinear> linears_;
  std::vector<Choice> choices_;
  size_t width_ = 0;
  size_t inner_ = 0;
  size_t tokens_ = 0;
  size_t quantized_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Step> BindExperts(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<ExpertsStep>(set, context);
}

}  // namespace tare::native
