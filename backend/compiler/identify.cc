#include <map>

#include "backend/base/thread_pool.h"
#include "backend/compiler/constants.h"

namespace tare {
namespace {

Status Hash(Constant& constant) {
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
void ShareEqualValues(Graph& graph) {
  std::map<std::tuple<Digest, uint64_t, DataType, uint64_t>, ValueId> firsts;
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      const Value& value = graph.values[id];
      if (!value.is_constant() || graph.constants[value.data->constant].bytes_hashed == 0) continue;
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

Status IdentifyConstants(Graph& graph, pthreadpool_t pool) {
  std::vector<bool> is_listed(graph.constants.size());
  std::vector<Constant*> unhashed;
  uint64_t bytes = 0;
  const auto list = [&](ValueId id) {
    for (const auto& slice : {graph.values[id].data, graph.values[id].quantization.scales}) {
      if (!slice || is_listed[slice->constant] || graph.constants[slice->constant].hash.index() != 0) continue;
      is_listed[slice->constant] = true;
      bytes += unhashed.emplace_back(&graph.constants[slice->constant])->size;
    }
  };
  for (const Node& node : graph.nodes) std::ranges::for_each(node.inputs, list);
  for (const Port& port : graph.outputs) list(port.value);
  for (const State& state : graph.states)
    std::ranges::for_each(std::array{state.initial.value_or(state.after), state.after}, list);

  std::ranges::stable_sort(unhashed, std::greater(), &Constant::size);
  TARE_TRY(ForEachInParallel(bytes > kCacheSizedPiece ? pool : nullptr, unhashed.size(),
                             [&](size_t i) { return Hash(*unhashed[i]); }));
  ShareEqualValues(graph);
  return {};
}

}  // namespace tare
