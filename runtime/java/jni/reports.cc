// The native methods of Runner: what a session tells of its load and its runs.

#include "runtime/java/jni/call.h"

namespace tare::jni {
namespace {

Parcel NodeCounts(const tare_node_count* counts, size_t size) {
  return Parcel::List(counts, size, [](const tare_node_count& row) { return Parcel(row.name, row.engine, row.count); });
}

Parcel Operands(const tare_operand* operands, size_t size) {
  return Parcel::List(operands, size,
                      [](const tare_operand& row) { return Parcel(tare_type_name(row.type), row.shape); });
}

template <typename Row, typename FieldsOf>
jbyteArray AnswerWithRows(JNIEnv* env, jlong session, const Row* (*row_at)(const tare_session*, size_t),
                          const FieldsOf& fields_of) {
  return Answer(env, [&] {
    return Parcel::List([&](size_t index) { return row_at(As<tare_session>(session), index); }, fields_of);
  });
}

}  // namespace

TARE_NATIVE(jbyteArray, stats, jlong session) {
  const tare_stats& stats = *tare_session_stats(As<tare_session>(session));
  return Answer(env, [&] {
    return Parcel(stats.hits, stats.misses, stats.mapped_bytes, stats.heap_bytes, stats.source_bytes_read,
                  stats.source_bytes_held, stats.peak_source_bytes, stats.hashed_bytes, stats.named_bytes_read,
                  stats.load_nanoseconds, stats.fallback_reason);
  });
}

TARE_NATIVE(jbyteArray, describeGraph, jlong session) {
  return Answer(env, [&] {
    const tare_graph_info* graph = nullptr;
    Check(tare_session_describe_graph(As<tare_session>(session), &graph));
    return Parcel(graph->nodes_read, graph->nodes, graph->steps, graph->folded_constants, graph->states_in_place,
                  graph->context_limit, graph->native_kernels, NodeCounts(graph->operators, graph->operator_count),
                  NodeCounts(graph->fusions, graph->fusion_count));
  });
}

TARE_NATIVE(jbyteArray, audit, jlong session) {
  return AnswerWithRows(env, session, tare_session_audit, [](const tare_audit_row* row) {
    return Parcel(row->constant, row->constant_index, row->bytes, row->bytes_read, row->bytes_held, row->released_after,
                  row->entry_key, row->entry_kind, row->entry_bytes, row->hit, row->mapped, row->in_model);
  });
}

TARE_NATIVE(jbyteArray, timings, jlong session) {
  return AnswerWithRows(env, session, tare_session_timing, [](const tare_timing* row) {
    return Parcel(row->nodes, row->kind, row->engine, row->nanoseconds, row->start_nanoseconds,
                  Operands(row->inputs, row->input_count), Operands(row->outputs, row->output_count));
  });
}

TARE_NATIVE(jbyteArray, kindTimings, jlong session) {
  return AnswerWithRows(env, session, tare_session_kind_timing,
                        [](const tare_kind_timing* row) { return Parcel(row->kind, row->count, row->nanoseconds); });
}

TARE_NATIVE(void, sumTimings, jlong session) { tare_session_sum_timings(As<tare_session>(session)); }

}  // namespace tare::jni
