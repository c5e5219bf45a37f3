#include "backend/engines/xnnpack/packing.h"

#include "backend/base/cpu.h"
#include "backend/engines/weight_sources.h"
#include "backend/engines/xnnpack/overreads.h"
#include "backend/engines/xnnpack/provider.h"
#include "backend/engines/xnnpack/subgraph.h"

namespace tare::xnnpack {

// A digest of XNNPACK's libraries, which the build generates.
const char* BuildId();

namespace {

// Raise this when a change here alters packed bytes.
constexpr uint32_t kPackerVersion = 2;

// Misses every look-up, and keeps what XNNPACK then packs.
class Collector final : public Provider {
 public:
  size_t LookUp(const void*) override { return kMiss; }

  void* Reserve(size_t size) override {
    Result<Block> block = Block::Allocate(size + sizeof(LayoutTag));
    if (!block.ok()) return nullptr;
    packed = *std::move(block);
    return packed.data();
  }

  size_t Insert(const void*, size_t) override { return inserts++; }
  const void* Address(size_t) override { return packed.data(); }

  Block packed;
  size_t inserts = 0;
};

// [1, height, width, channels] to [channels, height, width, 1].
Result<Block> PutChannelsFirst(Bytes weights, const Value& value) {
  TARE_ASSIGN(Block result, Block::Allocate(weights.size()));
  const size_t element = ElementSize(value.type);
  const size_t taps = value.shape[1] * value.shape[2];
  const size_t channels = value.shape[3];
  for (size_t tap = 0; tap < taps; ++tap) {
    for (size_t channel = 0; channel < channels; ++channel) {
      std::memcpy(result.data() + (channel * taps + tap) * element, &weights[(tap * channels + channel) * element],
                  element);
    }
  }
  return result;
}

// XNNPACK sums the unused nibble that ends a row of odd length, so it must stand for zero.
Result<Block> ZeroPaddingNibbles(Bytes weights, const Value& value) {
  TARE_ASSIGN(Block result, Block::CopyOf(weights));
  const size_t row_bytes = (value.shape[1] + 1) / 2;
  for (size_t end = row_bytes; end <= result.size(); end += row_bytes) {
    std::byte& last = result.data()[end - 1];
    last = (last & std::byte{0x0f}) | static_cast<std::byte>(value.quantization.zero_point << 4);
  }
  return result;
}

Result<Block> WidenNibbles(Bytes weights, const Value& value) {
  TARE_ASSIGN(Block result, Block::Allocate(value.shape.element_count()));
  const size_t depth = value.shape.from_end(1);
  const int sign_flip = value.quantization.zero_point == 0 ? 8 : 0;  // makes two's complement an offset of 8
  for (size_t row = 0; row < result.size() / depth; ++row) {
    const Bytes pairs = weights.subspan(row * ((depth + 1) / 2));
    for (size_t k = 0; k < depth; ++k) {
      const int nibble = std::to_integer<int>(pairs[k / 2]) >> (k % 2 * 4) & 0x0f;
      result.data()[row * depth + k] = static_cast<std::byte>((nibble ^ sign_flip) - 8);
    }
  }
  return result;
}

// Copies of source bytes, made where XNNPACK cannot take the bytes as they are.
class Copies {
 public:
  Result<const void*> Weights(const Graph& graph, const Node& node, Bytes bytes) {
    const Value& value = graph.input(node, 1);
    if (WidensWeights(graph, node)) {
      TARE_ASSIGN(Block wide, WidenNibbles(bytes, value));
      return node.op == Op::kDepthwiseConv ? Keep(PutChannelsFirst(wide.bytes(), value)) : Keep(std::move(wide));
    }
    if (node.op == Op::kDepthwiseConv) return Keep(PutChannelsFirst(bytes, value));
    if (IsFourBit(value.type) && value.shape[1] % 2 != 0) return Keep(ZeroPaddingNibbles(bytes, value));
    return PackerReadsPastEnd(value) ? Padded(bytes) : Aligned(bytes);
  }

  Result<const void*> Aligned(Bytes bytes) {
    if (reinterpret_cast<uintptr_t>(bytes.data()) % sizeof(float) == 0) return bytes.data();
    return Padded(bytes);
  }

  Result<const void*> Padded(Bytes bytes) {
    if (bytes.empty()) return bytes.data();
    return Keep(Block::CopyOf(bytes));
  }

 private:
  Result<const void*> Keep(Result<Block> copy) {
    TARE_ASSIGN(blocks_.emplace_back(), std::move(copy));
    return blocks_.back().data();
  }

  std::vector<Block> blocks_;
};

Status DefineAlone(Subgraph& subgraph, const Graph& graph, const Node& node, const WeightPointers& pointers) {
  const Value& external = graph.values[UnquantizedInput(graph, node)];
  TARE_ASSIGN(const uint32_t in, subgraph.DefineActivation(external, 0, XNN_VALUE_FLAG_EXTERNAL_INPUT));
  TARE_ASSIGN(const uint32_t out, subgraph.DefineActivation(graph.output(node), 1, XNN_VALUE_FLAG_EXTERNAL_OUTPUT));
  std::vector<uint32_t> inputs;
  TARE_ASSIGN(inputs.emplace_back(), subgraph.DefineFeed(graph, node, in));
  TARE_TRY(subgraph.DefineWeights(graph, node, pointers, inputs));
  return subgraph.DefineNode(graph, node, inputs, {&out, 1});
}

Result<Block> Pack(const Graph& graph, const Node& node, const WeightBytes& bytes) {
  const Value& weights = graph.input(node, 1);
  TARE_TRY(CheckScales(graph, weights, bytes.scales, ScaleRule::kPositiveNormal));
  Copies copies;
  WeightPointers pointers;
  TARE_ASSIGN(pointers.weights, copies.Weights(graph, node, bytes.weights));
  TARE_ASSIGN(pointers.scales, copies.Aligned(bytes.scales));
  TARE_ASSIGN(pointers.bias, copies.Padded(bytes.bias));
  pointers.bias_scales = static_cast<const float*>(pointers.scales);

  TARE_ASSIGN(Subgraph subgraph, Subgraph::Create(2));
  TARE_TRY(DefineAlone(subgraph, graph, node, pointers));
  Collector collector;
  TARE_TRY(subgraph.CreateRuntime(collector.table(), nullptr, nullptr).status());
  if (collector.inserts != 1)
    return CacheBypassed("XNNPACK packed '", graph.name(*weights.data), "' outside the cache");
  const LayoutTag tag = collector.layout();
  std::memcpy(collector.packed.bytes().last(sizeof(tag)).data(), &tag, sizeof(tag));
  return std::move(collector.packed);
}

}  // namespace

std::optional<Job> PackingJob(const Graph& graph, const Node& node) {
  if (ClassOf(node.op) != OpClass::kWeighted || !graph.input(node, 1).is_constant()) return std::nullopt;
  // XNNPACK's own key leaves out scales, zero points, the CPU and much else that its packers fold in.
  const Quantization& input = graph.input(node, 0).quantization;
  const DataType source = graph.values[UnquantizedInput(graph, node)].type;
  const Value& output = graph.output(node);
  static const Digest kPacker = Fingerprint().Add(kPackerVersion, BuildId(), HostCpu().identity).Finish();
  return Job{.kind = Concat("xnnpack ", node.op),
             .layout = FingerprintOperands(graph, node)
                           .Add(source, input.scale, input.zero_point, output.type, output.quantization.scale)
                           .Finish(),
             .packer = kPacker,
             .sources = WeightSlices(graph, node),
             .pack = [&graph, &node](std::span<const SharedBytes> sources, pthreadpool_t) {
               return Pack(graph, node, WeightBytes::Of(graph, node, sources));
             }};
}

}  // namespace tare::xnnpack
