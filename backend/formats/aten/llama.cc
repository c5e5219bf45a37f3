// ExecuTorch's custom operators for language models. Their tensors are [batch, tokens, heads, head size].

#include <cmath>

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

// Writes the tokens at `values` into the cache at `cache`, from a first position on.
void AppendToCache(const Call& c, size_t values, size_t cache, size_t position) {
  const Expr tokens = c.tensor(values);
  const Expr positions = Range(c.editor(), tokens.extent(1)) + c.operand(position, DataType::kInt64);
  c.values().Overwrite(c.index(cache), Put(c.tensor(cache), 1, positions, tokens));
}

// These two return a tensor that means nothing.
Results UpdateCache(Call& c) {
  AppendToCache(c, 0, 1, 2);
  return c.Number(0, DataType::kFp32);
}

Results UpdateCacheAtIndices(Call& c) {
  const Expr cache = c.tensor(1);
  const Expr starts = AlongAxis(Range(c.editor(), cache.extent(0), 0, cache.extent(1)), 0, 2);
  const Expr rows = CheckedIndices(c.tensor(3), cache.extent(1), /*from_end=*/false) + starts;
  c.values().Overwrite(c.index(1), Reshape(Put(MergeAxes(cache, 0, 2), 0, rows, c.tensor(0)), cache.shape()));
  return c.Number(0, DataType::kFp32);
}

// From `options` on, the arguments are the mask, the dropout, whether it is causal, and the scale.
Expr Attend(const Call& c, Expr query, Expr key, Expr value, size_t position, size_t options) {
  if (!c.Require(query.rank() == 4 && key.rank() == 4 && value.rank() == 4, "its inputs must have rank 4"))
    return query;
  const Size batch = query.extent(0), heads = query.extent(2), matrices = batch * heads;
  // Each head of keys or values serves several of queries.
  const auto stack = [&](Expr x) {
    const Expr by_head = MergeAxes(SwapAxes(x, 1, 2), 2, 2);
    const Expr shared = Expand(by_head, by_head.shape().Spliced(2, 3, {heads / x.extent(2)}));
    return Cast(Reshape(shared, {matrices, x.extent(1), x.extent(3)}), DataType::kFp32).id();
  };
  const double scale =
      c.has(options + 3) ? c.real(options + 3) : 1 / std::sqrt(static_cast<double>(c.Fixed(query.extent(3))));
  AttentionParams attention_params{
      .scale = static_cast<float>(scale), .heads = static_cast<uint32_t>(c.Fixed(heads)), .zero_masked_rows = true};
  std::vector<ValueId> inputs = {stack(query), stack(key), stack(value)};
  if (c.flag(options + 2) || !c.has(options)) {
    attention_params.reach = c.flag(options + 2) ? AttentionParams::Reach::kCausal : AttentionParams::Reach::kFilled;
    inputs.push_back(c.operand(position, DataType::kInt64).id());
  }
  if (c.has(options))
    inputs.push_back(Expand(c.operand(options, DataType::kFp32), {matrices, query.extent(1), key.extent(1)}).id());
  return {c.editor(), c.editor().Emit(Op::kTiledAttention, std::move(inputs), attention_params)};
}

Results AppendAndAttend(Call& c) {
  AppendToCache(c, 1, 3, 5);
  AppendToCache(c, 2, 4, 5);
  return Attend(c, c.tensor(0), c.tensor(3), c.tensor(4), 5, 7);
}

// Zero points and scales, one for each head of each token, follow from 8 on.
Results AttendQuantized(Call& c) {
  constexpr size_t kIsSeqAtDim2 = 14;  // the argument that says the tensors are [batch, heads, tokens, head size]
  const auto tokens_first = [&](Expr x) { return c.flag(kIsSeqAtDim2) ? SwapAxes(x, 1, 2) : x; };
  const auto real = [&](size_t i) {
    const auto fp32 = [&](size_t position) { return c.operand(position, DataType::kFp32); };
    return tokens_first((fp32(i) - fp32(8 + 2 * i)) * fp32(9 + 2 * i));
  };
  return tokens_first(Attend(c, real(0), real(1), real(2), 3, 4));
}

constexpr Operator kLlama[] = {
    {"llama::custom_quantized_sdpa.out", AttendQuantized},
    {"llama::custom_sdpa.out",
     [](Call& c) -> Results { return Attend(c, c.tensor(0), c.tensor(1), c.tensor(2), 3, 4); }},
    {"llama::sdpa_with_kv_cache.out", AppendAndAttend},
    {"llama::update_cache.out", UpdateCache},
    {"llama::update_cache_with_indices.out", UpdateCacheAtIndices},
};

}  // namespace

std::span<const Operator> Llama() { return kLlama; }

}  // namespace tare::aten
