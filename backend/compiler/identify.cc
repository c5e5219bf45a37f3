#include <map>

#include "backend/base/thread_pool.h"
#include "backend/compiler/constants.h"
#include "backend/graph/editor.h"

namespace tare {
namespace {

Status Hash(Constant& constant) {
  if (const std::optional<Digest> known = constant.source->KnownDigest(constant.offset, constant.size)) {
    constant.hash = *known;
    return {};
  }
  DigestStream stream;
  TARE_TRY(ReadInPieces(constant, kCacheSizedPiece, [&](const SharedBytes& piece) {
             stream.Add(piece.bytes);
             return Status();
           }).In("'", constant.name, "'"));
  constant.hash = stream.Finish();  // also lets packing notice a file that has changed since
  constant.bytes_hashed = constant.size;
  return {};
}

// An exporter stores each layer's copy of a mask apart, which would hide that they all do the same with it.
void ShareEqualValues(Graph& graph, const std::vector<bool>& is_hashed_here) {
  std::map<std::tuple<Digest, uint64_t, DataType, uint64_t>, ValueId> firsts;
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      const Value& value = graph.values[id];
      if (!value.is_constant() || !is_hashed_here[value.data->constant]) continue;
      Constant& constant = graph.constants[value.data->constant];
      const std::tuple key(std::get<Digest>(constant.hash), value.data->offset, value.type, value.data->size);
      const ValueId first = firsts.try_emplace(key, id).first->second;
      const Value& kept = graph.values[first];
      if (kept.shape != value.shape || kept.quantization != value.quantization) continue;
      if (kept.data->constant != value.data->constant) constant.duplicate_of = kept.data->constant;
      id = first;
    }
  }
}

}  // namespace

Status IdentifyConstants(Graph& graph, pthreadpool_t pool, const std::function<Status()>& rewrite) {
  constexpr uint64_t kLargeBytes = 1 << 20;
  std::vector<bool> is_listed(graph.constants.size()), is_hashed_here(graph.constants.size());
  std::vector<std::pair<uint32_t, Constant>> tables;  // copies, since rewriting moves the graph's
  Status hashed;
  const auto identify = [&](ValueId id) {
    for (const auto& slice : {graph.values[id].data, graph.values[id].quantization.scales}) {
      if (!slice || is_listed[slice->constant] || !hashed.ok()) continue;
      is_listed[slice->constant] = true;
      Constant& constant = graph.constants[slice->constant];
      if (constant.hash.index() != 0) continue;
      if (constant.size > kLargeBytes && graph.values[id].type != DataType::kBool) {
        tables.emplace_back(slice->constant, constant);
      } else {
        hashed = Hash(constant);
        is_hashed_here[slice->constant] = constant.size != 0;
      }
    }
  };
  for (const Node& node : graph.nodes) std::ranges::for_each(node.inputs, identify);
  for (const State& state : graph.states) identify(state.initial.value_or(state.before));
  ForEachResult(graph, identify);
  TARE_TRY(hashed);
  ShareEqualValues(graph, is_hashed_here);

  TARE_TRY(ForEachInParallel(pool, 1 + tables.size(),
                             [&](size_t i) { return i == 0 ? rewrite() : Hash(tables[i - 1].second); }));
  for (auto& [index, table] : tables) graph.constants[index] = std::move(table);
  return {};
}

}  // namespace tare
