#include "runtime/text/signature.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "backend/graph/data_type.h"

namespace tare::text {
namespace {

std::span<const size_t> MaxExtents(const tare_port& port) { return {port.max_shape.dims, port.max_shape.rank}; }

bool IsList(const tare_port& port, tare_type type) {
  return port.type == type && port.max_shape.rank == 1 && port.max_shape.dims[0] != 0;
}

std::optional<Signature> MatchImported(std::span<const tare_port> inputs, const tare_port& logits) {
  const auto is_list = [](const tare_port& port) { return IsList(port, TARE_INT32); };
  if (inputs.size() != 3 || !std::ranges::all_of(inputs, is_list)) return std::nullopt;
  if (logits.type != TARE_FP32 || logits.max_shape.rank != 2) return std::nullopt;
  return Signature{.vocabulary = MaxExtents(logits)[1], .max_tokens = MaxExtents(inputs[0])[0]};
}

std::optional<Signature> MatchExported(std::span<const tare_port> inputs, const tare_port& logits) {
  if (inputs.empty() || inputs.size() > 2 || inputs[0].type != TARE_INT64) return std::nullopt;
  const std::span<const size_t> tokens = MaxExtents(inputs[0]), scores = MaxExtents(logits);
  if (tokens.size() != 2 || tokens[0] != 1 || tokens[1] == 0) return std::nullopt;
  if (logits.type != TARE_FP32 && logits.type != TARE_FP16 && logits.type != TARE_BF16) return std::nullopt;
  if (scores.size() < 2 || scores.size() > 3 || scores[0] != 1) return std::nullopt;
  const size_t rows = scores[scores.size() - 2];
  if (rows != 1 && rows != tokens[1]) return std::nullopt;

  Signature signature{.inputs = Signature::Inputs::kTokensOnly,
                      .rows = rows == 1 ? Signature::Rows::kLast : Signature::Rows::kAll,
                      .logit_type = logits.type,
                      .vocabulary = scores.back(),
                      .max_tokens = tokens[1],
                      .fixed_length = tokens[1] > 1 && (inputs[0].dynamic_axes & 0b10) == 0};
  if (inputs.size() == 1) return signature;
  if (!IsList(inputs[1], TARE_INT64)) return std::nullopt;
  const size_t positions = MaxExtents(inputs[1])[0];
  if (positions != 1 && positions != tokens[1]) return std::nullopt;
  signature.inputs = positions == 1 ? Signature::Inputs::kFirstPosition : Signature::Inputs::kPositions;
  return signature;
}

std::string DescribePorts(std::span<const tare_port> ports) {
  std::vector<std::string> described;
  for (const tare_port& port : ports) {
    described.push_back(Concat(static_cast<DataType>(port.type), " [", Join(MaxExtents(port)), "]"));
  }
  return Concat("(", Join(described), ")");
}

}  // namespace

Result<Signature> ReadSignature(std::span<const tare_port> inputs, std::span<const tare_port> outputs) {
  for (const auto match : {MatchImported, MatchExported}) {
    const std::optional<Signature> found = outputs.size() == 1 ? match(inputs, outputs[0]) : std::nullopt;
    if (found && found->vocabulary != 0) return *found;
  }
  return Unsupported(
      "the method does not have a language model's inputs and output: it takes ", DescribePorts(inputs), " and gives ",
      DescribePorts(outputs),
      "; Tare needs int64 tokens [1, T], optionally positions [1] or [T], and logits [1, V] or [1, T, V]");
}

}  // namespace tare::text
