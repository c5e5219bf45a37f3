#include "tools/cli/profile.h"

#include <numeric>

#include "tools/cli/bench_inputs.h"
#include "tools/tensors/files.h"

namespace tare::tools {
namespace {

std::span<const size_t> ExtentsOf(const tare_shape& shape) { return {shape.dims, shape.rank}; }

Json OperandsToJson(std::span<const tare_operand> operands) {
  Json list = Json::array();
  for (const tare_operand& operand : operands) {
    list.push_back({{"type", tare_type_name(operand.type)}, {"shape", ExtentsOf(operand.shape)}});
  }
  return list;
}

// "fp32 [4, 64], qb4 [24, 64]"
std::string DescribeOperands(const Json& operands) {
  std::vector<std::string> parts;
  for (const Json& operand : operands) {
    parts.push_back(
        Concat(operand["type"].get<std::string>(), " [", Join(operand["shape"].get<std::vector<size_t>>()), "]"));
  }
  return Join(parts);
}

double Microseconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

void PrintProfile(const std::string& name, const Json& summary) {
  const double total = summary["total_ms"];
  const auto text = [](const Json& string) { return string.get_ref<const std::string&>().c_str(); };
  const auto print_time = [&](double ms) { std::printf("%10.4f %6.1f%%  ", ms, total > 0 ? 100 * ms / total : 0); };
  std::printf("\n%s, by node\n%10s %7s  %-8s %s\n", name.c_str(), "ms", "share", "engine", "nodes: inputs -> outputs");
  for (const Json& node : summary["nodes"]) {
    print_time(node["ms"]);
    std::printf("%-8s %s: %s -> %s\n", text(node["engine"]), text(node["name"]),
                DescribeOperands(node["inputs"]).c_str(), DescribeOperands(node["outputs"]).c_str());
  }
  std::printf("\n%s, by kind\n%10s %7s  %8s %s\n", name.c_str(), "ms", "share", "count", "kind");
  for (const Json& kind : summary["kinds"]) {
    print_time(kind["ms"]);
    std::printf("%8zu %s\n", kind["count"].get<size_t>(), text(kind["kind"]));
  }
  print_time(total);
  std::printf("%8zu in all; medians of %zu\n", summary["nodes"].size(), summary["repeats"].get<size_t>());
}

Status WriteTrace(std::span<const Profile> profiles, const std::string& path) {
  Json events = Json::array();
  uint64_t time = 0;
  for (size_t i = 0; i < profiles.size(); ++i) time = profiles[i].AppendTrace(i + 1, time, events);
  const Json trace = {{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}};
  return WriteWholeFile(path, trace.dump(-1, ' ', false, Json::error_handler_t::replace)).In("the trace");
}

}  // namespace

void Profile::BeginRepeat() {
  repeats_.emplace_back();
  last_runs_.clear();
}

void Profile::AddRun(const tare_session* session) {
  std::vector<Timing>& run = last_runs_.emplace_back();
  while (const tare_timing* timing = tare_session_timing(session, run.size())) {
    run.push_back({timing->nodes, timing->kind, timing->engine, timing->start_nanoseconds, timing->nanoseconds,
                   std::vector(timing->inputs, timing->inputs + timing->input_count),
                   std::vector(timing->outputs, timing->outputs + timing->output_count)});
  }
  kinds_.clear();
  while (const tare_kind_timing* kind = tare_session_kind_timing(session, kinds_.size())) kinds_.push_back(*kind);

  Repeat& repeat = repeats_.back();
  repeat.by_node.resize(run.size());
  for (size_t i = 0; i < run.size(); ++i) repeat.by_node[i] += run[i].nanoseconds;
  repeat.by_kind.resize(kinds_.size());
  for (size_t i = 0; i < kinds_.size(); ++i) repeat.by_kind[i] += kinds_[i].nanoseconds;
}

Json Profile::Summarize() const {
  const auto median_ms = [this](const auto& nanoseconds_of) {
    std::vector<double> times;
    times.reserve(repeats_.size());
    for (const Repeat& repeat : repeats_) times.push_back(static_cast<double>(nanoseconds_of(repeat)) / 1e6);
    return Percentile(std::move(times), 0.5);
  };
  Json nodes = Json::array();
  for (const Timing& timing : last_runs_.back()) {
    nodes.push_back({{"name", timing.nodes},
                     {"kind", timing.kind},
                     {"engine", timing.engine},
                     {"ms", median_ms([&](const Repeat& repeat) { return repeat.by_node[nodes.size()]; })},
                     {"inputs", OperandsToJson(timing.inputs)},
                     {"outputs", OperandsToJson(timing.outputs)}});
  }
  std::vector<Json> kinds;
  kinds.reserve(kinds_.size());
  for (const tare_kind_timing& kind : kinds_) {
    kinds.push_back({{"kind", kind.kind}, {"count", kind.count}, {"ms", median_ms([&](const Repeat& repeat) {
                                                                    return repeat.by_kind[kinds.size()];
                                                                  })}});
  }
  std::ranges::sort(kinds, std::greater(), [](const Json& kind) { return kind["ms"].get<double>(); });
  const auto total = [](const Repeat& repeat) { return std::reduce(repeat.by_kind.begin(), repeat.by_kind.end()); };
  return {{"repeats", repeats_.size()},
          {"runs_per_repeat", last_runs_.size()},
          {"total_ms", median_ms(total)},
          {"kinds", kinds},
          {"nodes", std::move(nodes)}};
}

uint64_t Profile::AppendTrace(size_t track, uint64_t start_nanoseconds, Json& events) const {
  events.push_back({{"name", "thread_name"}, {"ph", "M"}, {"pid", 1}, {"tid", track}, {"args", {{"name", name_}}}});
  // Viewers round times to nanoseconds, and drop an event that then overlaps the next. This leaves room for that.
  constexpr uint64_t kGap = 2;
  uint64_t end = start_nanoseconds;
  for (const std::vector<Timing>& run : last_runs_) {
    const uint64_t run_start = end;
    for (const Timing& timing : run) {
      end = run_start + timing.start_nanoseconds + timing.nanoseconds;
      events.push_back({{"name", timing.kind},
                        {"cat", timing.engine},
                        {"ph", "X"},
                        {"ts", Microseconds(run_start + timing.start_nanoseconds)},
                        {"dur", Microseconds(std::max(timing.nanoseconds, kGap) - kGap)},
                        {"pid", 1},
                        {"tid", track},
                        {"args",
                         {{"nodes", timing.nodes},
                          {"inputs", DescribeOperands(OperandsToJson(timing.inputs))},
                          {"outputs", DescribeOperands(OperandsToJson(timing.outputs))}}}});
    }
  }
  return end;
}

Status ReportProfiles(std::span<const Profile> profiles, Json report, const LoadReport& loaded, const ModelFlags& model,
                      const LoadFlags& load, const BenchFlags& flags) {
  const std::string trace = flags.trace.value_or(std::filesystem::path(model.path).stem().string() + ".trace.json");
  TARE_TRY(WriteTrace(profiles, trace));
  if (load.json) {
    report.update({{"model", model.path}, {"cpu", CpuName()}, {"trace", trace}});
    for (const Profile& profile : profiles) report["profiles"][profile.name()] = profile.Summarize();
    loaded.PrintJsonWith(std::move(report));
    return {};
  }
  PrintLine("cpu      ", CpuName(), "; ", loaded.threads(), " thread(s)");
  if (report.contains("inputs")) PrintLine("inputs   ", DescribeInputs(report));
  for (const Profile& profile : profiles) PrintProfile(profile.name(), profile.Summarize());
  PrintLine("\ntrace    ", trace, ", which Perfetto opens");
  return {};
}

Status ProfileModel(const ModelFlags& model, const LoadFlags& load, const BenchFlags& flags) {
  Json report;
  TARE_ASSIGN(const std::vector<Array> inputs, ChooseInputs(model, flags, report));
  TARE_ASSIGN(App app, App::Open(model, load));
  app.options.profile = true;
  TARE_ASSIGN(Session session, app.OpenSession());
  const LoadReport loaded(app, session.get());
  loaded.WarnOfFallback();

  TARE_ASSIGN(BoundRun run, BoundRun::Bind(session, inputs));
  TARE_TRY(run.Run());  // to warm up
  Profile profile("run");
  for (size_t repeat = 0; repeat < flags.runs.value_or(kDefaultRuns); ++repeat) {
    TARE_TRY(run.Run());
    profile.BeginRepeat();
    profile.AddRun(session.get());
  }
  return ReportProfiles({&profile, 1}, std::move(report), loaded, model, load, flags);
}

}  // namespace tare::tools
