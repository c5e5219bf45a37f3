#include "tools/cli/inspect_text.h"

#include <filesystem>

namespace tare::tools {
namespace {

constexpr size_t kColumns = 100;

std::string TextOf(const Json& string) { return string.get<std::string>(); }

// A label, and as many of the items as fit in so many lines.
void PrintItems(std::string_view label, const std::vector<std::string>& items, size_t max_lines) {
  constexpr size_t kRoomForCount = sizeof("; and 1000 more");
  std::string line(label);
  size_t shown = 0;
  for (size_t lines = 1; shown < items.size(); ++shown) {
    const size_t room = kColumns - (lines == max_lines && shown + 1 < items.size() ? kRoomForCount : 0);
    if (shown != 0 && line.size() + 2 + items[shown].size() > room) {
      if (lines++ == max_lines) break;
      PrintLine(line, ";");
      line.assign(label.size(), ' ');
    }
    line += Concat(line.size() > label.size() ? "; " : "", items[shown]);
  }
  if (shown < items.size()) line += Concat("; and ", items.size() - shown, " more");
  if (!items.empty()) PrintLine(line);
}

std::vector<std::string> ListPorts(const Json& ports) {
  std::vector<std::string> list;
  for (const Json& port : ports) list.push_back(TextOf(port["description"]));
  return list;
}

// "30 linear qb4 (native)", the commonest first.
std::vector<std::string> ListCounts(std::vector<Json> rows, const char* key) {
  std::ranges::stable_sort(rows, std::greater(), [](const Json& row) { return row["count"].get<size_t>(); });
  std::vector<std::string> list;
  list.reserve(rows.size());
  for (const Json& row : rows) {
    list.push_back(Concat(row["count"].get<size_t>(), " ", TextOf(row[key]),
                          row.contains("engine") ? Concat(" (", TextOf(row["engine"]), ")") : ""));
  }
  return list;
}

std::string DescribeEntries(const Json& entries) {
  constexpr size_t kKeyDigits = 8;
  if (entries.empty()) return "none: unused, or in an operator";
  const Json& first = entries[0];
  const char* origin = first["hit"] ? " (hit)" : " (new)";
  return Concat(TextOf(first["kind"]), " ", TextOf(first["key"]).substr(0, kKeyDigits),
                first["in_model"] ? " (packed)" : origin, entries.size() > 1 ? Concat(" +", entries.size() - 1) : "");
}

void PrintAudit(const Json& audit) {
  constexpr const char* kRow = "    %-32s %10s  %-36s %s\n";
  constexpr size_t kNameColumns = 32;
  if (!audit.empty()) std::printf(kRow, "constant", "size", "cache entries", "source");
  for (const Json& constant : audit) {
    std::string source = constant["bytes_read"] == 0 ? "never read" : "hashed, released";
    if (const uint64_t after = constant["released_after_entries"]; after != 0) {
      source = Concat("released after entry ", after);
    }
    // The end of a name tells more than its start.
    std::string name = constant["name"];
    if (name.size() > kNameColumns) name.replace(0, name.size() - kNameColumns + 3, "...");
    std::printf(kRow, name.c_str(), FormatBytes(constant["bytes"]).c_str(),
                DescribeEntries(constant["entries"]).c_str(), source.c_str());
  }
}

void PrintMethod(const Json& method, bool verbose) {
  const auto lines = [verbose](size_t in_summary) { return verbose ? SIZE_MAX : in_summary; };
  const auto count = [&](const char* name) { return method["graph"][name].get<size_t>(); };
  PrintLine("method ", TextOf(method["name"]));
  PrintItems("  input   ", ListPorts(method["inputs"]), lines(1));
  PrintItems("  output  ", ListPorts(method["outputs"]), lines(1));
  if (count("states") != 0) {
    PrintLine("  state   ", count("states"), " buffer(s) of up to ", FormatBytes(count("state_bytes")), " in all, ",
              count("states_in_place"), " updated in place");
  }
  PrintLine("  graph   ", count("nodes_read"), " nodes became ", count("nodes"), ", in ", count("steps"), " step(s); ",
            count("folded_constants"), " constant(s) folded");
  PrintItems("  fused   ", ListCounts(method["fusions"], "fusion"), lines(2));
  PrintItems("  runs    ", ListCounts(method["operators"], "operator"), lines(2));
  PrintLine("  audit: every constant is in the cache");
  if (verbose) PrintAudit(method["audit"]);
}

// The summary has room for one: "forward", or else the first that computes something.
void PrintMethods(const Json& methods, bool verbose) {
  std::vector<const Json*> computing;
  std::vector<std::string> constants, others;
  for (const Json& method : methods) {
    if (method.contains("error")) continue;
    if (method["value"].is_null()) {
      computing.insert(method["name"] == "forward" ? computing.begin() : computing.end(), &method);
    } else {
      constants.push_back(Concat(TextOf(method["name"]), " = ", Join(method["value"].get<std::vector<int64_t>>())));
    }
  }
  for (const Json* method : computing) {
    if (verbose || method == computing[0]) {
      PrintMethod(*method, verbose);
    } else {
      others.push_back(TextOf((*method)["name"]));
    }
  }
  PrintItems("methods  ", others, 1);
  PrintItems("facts    ", constants, verbose ? SIZE_MAX : 2);
}

}  // namespace

void PrintInspection(const Json& report, const tare_model_info& about, const LoadReport& loaded, bool verbose) {
  const std::string path = report["model"];
  PrintLine("model    ", path, ": ", FormatBytes(std::filesystem::file_size(path)),
            report["has_tokenizer"] ? ", with a tokenizer" : "");
  if (about.packed_target != nullptr) PrintLine(DescribePacking(about));
  if (!report["context_limit"].is_null()) PrintLine("context  ", report["context_limit"].get<int64_t>(), " tokens");
  PrintMethods(report["methods"], verbose);
  PrintLine("kernels  ", TextOf(report["native_kernels"]), "\ntime     ", FormatMs(loaded.load_ms()), " to load\n",
            Describe(loaded.stats()));
  if (!verbose) PrintLine("--verbose shows every method, operator and constant.");
}

}  // namespace tare::tools
