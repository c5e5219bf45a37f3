#include "tests/kernels/kernel_test.h"

#include "tests/kernels/guarded_buffer.h"

namespace tare::kernels {
extern const KernelSet kEmulatedAvxVnniSet, kEmulatedAvx512VnniSet;
}  // namespace tare::kernels

namespace tare::testing {

using kernels::WeightFormat;

std::vector<KernelCase> AllSets() {
  std::vector<KernelCase> cases;
  const auto add = [&](const std::string& name, const kernels::KernelSet& set) {
    if (set.RunsOn(kernels::HostCpuFeatures())) cases.push_back({name, set, WeightFormat::kQb4});
  };
  for (const kernels::KernelSet* set : kernels::AllKernelSets()) add(set->name, *set);
#if defined(TARE_EMULATED_X86_SETS)
  for (kernels::KernelSet set : {kernels::kEmulatedAvxVnniSet, kernels::kEmulatedAvx512VnniSet}) {
    set.needs = kernels::kAvx2;
    add(std::string("emulated_") + set.name, set);
  }
#endif
  return cases;
}

std::vector<KernelCase> AllKernelCases(kernels::Scaling scaling) {
  std::vector<KernelCase> cases;
  for (const KernelCase& each : AllSets()) {
    for (size_t i = 0; i < kernels::kWeightFormats; ++i) {
      const auto format = static_cast<WeightFormat>(i);
      if (each.set.For(format, scaling).matmul != nullptr)
        cases.push_back({each.name + "_" + TraitsOf(format).name, each.set, format, scaling});
    }
  }
  return cases;
}

pthreadpool_t KernelTest::pool() {
  if (!pool_) pool_.reset(pthreadpool_create(3));
  return pool_.get();
}

Layer KernelTest::RandomLayer(size_t channels, size_t depth, size_t group_size) {
  if (TraitsOf(format()).has_factors()) group_size = kernels::kSuperblockDepth;
  if (HasGroups(format())) depth = kernels::DivideRoundingUp(depth, group_size) * group_size;
  return Layer::Random({format(), channels, depth, group_size}, random_);
}

std::vector<std::byte> KernelTest::Pack(const Layer& layer, pthreadpool_t pool, int fill) const {
  const GuardedBuffer weights(layer.weights), bias(layer.bias);
  const GuardedBuffer group_scales(layer.group_scales), channel_scales(layer.channel_scales);
  const GuardedBuffer packed(Linear(layer).packed_bytes(), fill);
  const kernels::WeightSource source = {.weights = weights.data(),
                                        .scales = HasGroups(format()) ? group_scales.data() : channel_scales.data(),
                                        .bias = layer.bias.empty() ? nullptr : bias.data(),
                                        .zero_point = layer.zero_point};
  Linear(layer).Pack(source, packed.data(), pool);
  return packed.Copy();
}

std::vector<float> KernelTest::Multiply(const Layer& layer, const std::vector<float>& input,
                                        const RunOptions& options) const {
  const QuantizedLinear linear = Linear(layer);
  const size_t rows = input.size() / layer.shape.depth;
  const GuardedBuffer packed(Pack(layer, options.pool));
  const GuardedBuffer x(Encode(options.input, input));
  const GuardedBuffer quantized(linear.quantized_bytes(rows));
  const GuardedBuffer y(rows * layer.shape.channels * ElementBytes(options.output.type), /*fill=*/0xFF);  // NaNs.

  linear.Quantize(x.data(), options.input, rows, quantized.data(), options.pool);
  quantized.MakeReadOnly();
  kernels::Output output = options.output;
  output.data = y.data();
  linear.Run(quantized.data(), rows, packed.data(), output, options.pool);
  return Decode(output.type, y.Copy());
}

}  // namespace tare::testing
