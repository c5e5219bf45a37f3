// `tare inspect`: loads each method, and gathers what the API tells of it as JSON.

#include "tools/cli/app.h"
#include "tools/cli/inspect_text.h"
#include "tools/tensors/ports.h"

namespace tare::tools {
namespace {

Json DescribePorts(const std::vector<tare_port>& ports) {
  Json list = Json::array();
  for (const tare_port& port : ports) {
    const std::span order(port.dim_order.dims, port.dim_order.rank);
    list.push_back({{"description", DescribePort(port)},
                    {"type", tare_type_name(port.type)},
                    {"shape", std::span(port.max_shape.dims, port.max_shape.rank)},
                    {"dynamic", port.dynamic_axes != 0},
                    {"dim_order", std::ranges::is_sorted(order) ? order.first(0) : order}});
  }
  return list;
}

Json DescribeAudit(const Session& session) {
  Json list = Json::array();
  for (const tare_audit_row& row : session.audit()) {
    if (row.constant_index == list.size()) {
      list.push_back({{"name", row.constant},
                      {"bytes", row.bytes},
                      {"bytes_read", row.bytes_read},
                      {"bytes_held", row.bytes_held},
                      {"released_after_entries", row.released_after},
                      {"entries", Json::array()}});
    }
    if (*row.entry_key == '\0') continue;
    list.back()["entries"].push_back({{"key", row.entry_key},
                                      {"kind", row.entry_kind},
                                      {"bytes", row.entry_bytes},
                                      {"hit", row.hit},
                                      {"mapped", row.mapped},
                                      {"in_model", row.in_model}});
  }
  return list;
}

// ExecuTorch's exporters state facts, such as get_max_seq_len, as methods that take nothing and give a few integers.
// Null for any other method.
Result<Json> ReadConstant(Session& session) {
  constexpr size_t kMaxNumbers = 16;
  const std::vector<tare_port> ports = session.outputs();
  const auto is_number = [](const tare_port& port) {
    return (port.type == TARE_INT64 || port.type == TARE_BOOL) && ShapeOf(port.shape).element_count() <= kMaxNumbers;
  };
  if (!session.inputs().empty() || session.state().buffers != 0 || !std::ranges::all_of(ports, is_number))
    return Json();
  TARE_ASSIGN(BoundRun run, BoundRun::Bind(session, {}));
  TARE_TRY(run.Run());
  std::vector<int64_t> numbers;
  for (const Array& output : std::move(run).TakeOutputs()) {
    for (size_t i = 0; i < output.size(); ++i) {
      numbers.push_back(output.type.kind == 'b' ? static_cast<int64_t>(output.bytes[i])
                                                : LoadUnaligned<int64_t>(output.bytes, i * sizeof(int64_t)));
    }
  }
  return Result<Json>(Json(numbers));
}

// Adds to the report's `methods`, and sets what the method tells of the whole model.
Status InspectMethod(App& app, const std::string& name, LoadReport& loaded, Json& report) {
  app.options.method = name.c_str();
  TARE_ASSIGN(Session session, app.OpenSession());
  loaded.Add(app, session.get());
  TARE_ASSIGN(const tare_graph_info graph, Checked(session.DescribeGraph()));
  TARE_ASSIGN(const Json value, ReadConstant(session));
  Json fusions = Json::array(), operators = Json::array();
  for (const tare_node_count& row : std::span(graph.fusions, graph.fusion_count)) {
    fusions.push_back({{"fusion", row.name}, {"count", row.count}});
  }
  for (const tare_node_count& row : std::span(graph.operators, graph.operator_count)) {
    operators.push_back({{"operator", row.name}, {"engine", row.engine}, {"count", row.count}});
  }
  report["methods"].push_back({{"name", name},
                               {"inputs", DescribePorts(session.inputs())},
                               {"outputs", DescribePorts(session.outputs())},
                               {"value", value},
                               {"graph",
                                {{"nodes_read", graph.nodes_read},
                                 {"nodes", graph.nodes},
                                 {"steps", graph.steps},
                                 {"folded_constants", graph.folded_constants},
                                 {"states", session.state().buffers},
                                 {"states_in_place", graph.states_in_place},
                                 {"state_bytes", session.state().max_bytes}}},
                               {"fusions", fusions},
                               {"operators", operators},
                               {"audit", DescribeAudit(session)}});
  report["native_kernels"] = graph.native_kernels;
  if (graph.context_limit != 0) report["context_limit"] = graph.context_limit;
  // The first counts the KV cache's positions. Without it the second does, and with it the tokens of one run.
  const bool states_limit =
      name == "get_max_context_len" || (name == "get_max_seq_len" && report["context_limit"].is_null());
  if (states_limit && value.size() == 1) report["context_limit"] = value[0];
  return {};
}

}  // namespace

Status Inspect(const ModelFlags& model, const LoadFlags& load, bool verbose) {
  if (verbose && load.json) Warn("--verbose does nothing with --json, which always has everything");
  TARE_ASSIGN(App app, App::Open(model, load));
  LoadReport loaded(app);
  Json report = {{"model", model.path},      {"has_tokenizer", app.about.has_tokenizer}, {"context_limit", nullptr},
                 {"methods", Json::array()}, {"packed", PackingToJson(app.about)},       {"native_kernels", nullptr}};
  Code first_failure = Code::kOk;
  std::vector<std::string> failures;
  for (const std::string& name : model.method.empty() ? app.model.methods() : std::vector{model.method}) {
    const Status status = InspectMethod(app, name, loaded, report);
    if (status.ok()) continue;
    if (failures.empty()) first_failure = status.code();
    failures.push_back(status.message());
    report["methods"].push_back({{"name", name}, {"error", status.message()}});
  }
  loaded.WarnOfFallback();
  if (load.json) {
    loaded.PrintJsonWith(std::move(report));
  } else if (failures.size() < report["methods"].size()) {
    PrintInspection(report, app.about, loaded, verbose);
  }
  return {first_failure, Join(failures, "\n")};
}

}  // namespace tare::tools
