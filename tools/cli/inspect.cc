#include <map>

#include "backend/engines/native/engine.h"
#include "backend/packed/packed_file.h"
#include "runtime/ports.h"
#include "tools/cli/loader.h"
#include "tools/cli/report.h"

namespace tare::tools {
namespace {

Json DescribePorts(const Graph& graph, const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    const Shape shape = LogicalShape(port, graph.values[port.value].shape);
    list.push_back({{"description", DescribePort(graph, port)},
                    {"type", ToString(graph.values[port.value].type)},
                    {"shape", std::vector(shape.begin(), shape.end())},
                    {"dynamic", port.dynamic_axes != 0},
                    {"dim_order", std::vector(port.dim_order.begin(), port.dim_order.end())}});
  }
  return list;
}

// Counted by operator, weight type and engine. Reshapes that move no data have no engine, and are left out.
Json CountOperators(const Executable& executable) {
  std::map<std::pair<std::string, std::string_view>, size_t> counts;
  for (const StepPlan& step : executable.steps()) {
    for (const Node* node : step.nodes) {
      const bool weighted = ClassOf(node->op) == OpClass::kWeighted;
      const DataType type = weighted ? executable.graph().input(*node, 1).type : executable.graph().output(*node).type;
      ++counts[{Concat(node->op, " ", type), step.engine->name()}];
    }
  }
  Json list = Json::array();
  for (const auto& [key, count] : counts)
    list.push_back({{"operator", key.first}, {"engine", key.second}, {"count", count}});
  return list;
}

// What stands for several of the model's nodes: operators found as patterns, and steps that share a pass over memory.
Json CountFusions(const Executable& executable) {
  std::map<std::string, size_t> counts;
  for (const StepPlan& step : executable.steps()) {
    std::vector<std::string_view> names;
    for (const Node* node : step.nodes) {
      if (node->fused) ++counts[Concat(node->op, ", from its parts")];
      names.push_back(executable.graph().output(*node).type == DataType::kQdint8 ? "quantize" : ToString(node->op));
    }
    if (step.engine == &NativeEngine::ForHost() && names.size() > 1) ++counts[Join(names, " + ")];
  }
  Json list = Json::array();
  for (const auto& [what, count] : counts) list.push_back({{"fusion", what}, {"count", count}});
  return list;
}

Json DescribeGraph(const Executable& executable) {
  size_t in_place = 0, state_bytes = 0;
  for (const StateBuffer& state : executable.states()) {
    in_place += state.in_place() ? 1 : 0;
    state_bytes += state.size();
  }
  const auto is_folded = [](const Constant& constant) { return constant.recipe != nullptr; };
  return {{"nodes_read", executable.nodes_read()},
          {"nodes", executable.graph().nodes.size()},
          {"steps", executable.steps().size()},
          {"folded_constants", std::ranges::count_if(executable.graph().constants, is_folded)},
          {"states", executable.states().size()},
          {"states_in_place", in_place},
          {"state_bytes", state_bytes}};
}

Json DescribeAudit(const Audit& audit) {
  Json list = Json::array();
  for (const Audit::Source& constant : audit.constants) {
    Json entries = Json::array();
    for (size_t index : constant.entries) {
      const Audit::Entry& entry = audit.entries[index];
      entries.push_back({{"key", ToString(entry.key)},
                         {"kind", entry.kind},
                         {"bytes", entry.bytes},
                         {"hit", entry.hit},
                         {"mapped", entry.mapped},
                         {"in_model", entry.in_model}});
    }
    list.push_back({{"name", constant.name},
                    {"bytes", constant.bytes},
                    {"bytes_read", constant.bytes_read},
                    {"bytes_held", constant.bytes_held},
                    {"released_after_entries", constant.released_after},
                    {"entries", entries}});
  }
  return list;
}

void PrintAudit(const Audit& audit) {
  if (audit.constants.empty()) return;
  constexpr const char* kRow = "    %-32s %10s  %-36s %s\n";
  std::printf(kRow, "constant", "size", "cache entries", "source");
  for (const Audit::Source& constant : audit.constants) {
    std::string entries = "none: unused, or in an operator";
    if (!constant.entries.empty()) {
      const Audit::Entry& first = audit.entries[constant.entries[0]];
      entries = Concat(first.kind, " ", ToString(first.key).substr(0, 8),
                       first.in_model ? " (packed)"
                       : first.hit    ? " (hit)"
                                      : " (new)");
      if (constant.entries.size() > 1) entries += Concat(" +", constant.entries.size() - 1);
    }
    std::string source = constant.bytes_read == 0 ? "never read" : "hashed, released";
    if (constant.released_after != 0) source = Concat("released after entry ", constant.released_after);
    // The end of a name tells more than its start.
    const std::string name =
        constant.name.size() > 32 ? "..." + constant.name.substr(constant.name.size() - 29) : constant.name;
    std::printf(kRow, name.c_str(), FormatBytes(constant.bytes).c_str(), entries.c_str(), source.c_str());
  }
}

void PrintMethod(const Json& method, const Audit& audit) {
  PrintLine("method ", method["name"].get<std::string>());
  for (const Json& port : method["inputs"]) PrintLine("  input   ", port["description"].get<std::string>());
  for (const Json& port : method["outputs"]) PrintLine("  output  ", port["description"].get<std::string>());
  const auto count = [&](const char* name) { return method["graph"][name].get<size_t>(); };
  if (count("states") != 0) {
    PrintLine("  state   ", count("states"), " buffer(s) of up to ", FormatBytes(count("state_bytes")), " in all, ",
              count("states_in_place"), " updated in place");
  }
  PrintLine("  graph   ", count("nodes_read"), " nodes became ", count("nodes"), ", in ", count("steps"), " step(s); ",
            count("folded_constants"), " constant(s) folded");
  if (!method["fusions"].empty()) PrintLine("  fused");
  for (const Json& row : method["fusions"]) {
    std::printf("    %5zu  %s\n", row["count"].get<size_t>(), row["fusion"].get<std::string>().c_str());
  }
  PrintLine("  operators");
  for (const Json& row : method["operators"]) {
    std::printf("    %5zu  %-28s %s\n", row["count"].get<size_t>(), row["operator"].get<std::string>().c_str(),
                row["engine"].get<std::string>().c_str());
  }
  PrintLine("  audit: every constant is in the cache");
  PrintAudit(audit);
}

}  // namespace

Status Inspect(const ModelFlags& model, const LoadFlags& load) {
  TARE_ASSIGN(Loader loader, Loader::Open(model, load));
  Json methods = Json::array();
  std::vector<Status> failures;
  for (const std::string& name : model.method.empty() ? loader.model().methods() : std::vector{model.method}) {
    const Result<std::unique_ptr<Executable>> loaded = loader.Load(name);
    if (!loaded.ok()) {
      failures.push_back(loaded.status());
      methods.push_back({{"name", name}, {"error", loaded.status().message()}});
      continue;
    }
    const Executable& executable = **loaded;
    methods.push_back({{"name", name},
                       {"inputs", DescribePorts(executable.graph(), executable.graph().inputs)},
                       {"outputs", DescribePorts(executable.graph(), executable.graph().outputs)},
                       {"graph", DescribeGraph(executable)},
                       {"fusions", CountFusions(executable)},
                       {"operators", CountOperators(executable)},
                       {"audit", DescribeAudit(executable.audit())}});
    if (!load.json) PrintMethod(methods.back(), executable.audit());
  }
  WarnOfFallback(loader.stats());
  const char* kernels = NativeEngine::ForHost().kernels().name;
  const PackedFile* packed = loader.model().packed();
  if (load.json) {
    PrintJson({{"methods", methods},
               {"packed", packed != nullptr ? ToJson(packed->table()) : Json()},
               {"native_kernels", kernels},
               {"load_ms", loader.load_ms()},
               {"cache", ToJson(loader.stats())}});
  } else if (failures.size() < methods.size()) {
    if (packed != nullptr) PrintLine(Describe(packed->table()));
    PrintLine("kernels  ", kernels, "\ntime     ", FormatMs(loader.load_ms()), " to load\n", Describe(loader.stats()));
  }
  if (failures.empty()) return {};
  std::vector<std::string> messages;
  messages.reserve(failures.size());
  for (const Status& failure : failures) messages.push_back(failure.message());
  return {failures[0].code(), Join(messages, "\n")};
}

}  // namespace tare::tools
