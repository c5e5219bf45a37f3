#include <CLI/CLI.hpp>
#include <cstdio>

#include "tools/cli/commands.h"
#include "tools/cli/generate_flags.h"
#include "tools/cli/option_flags.h"
#include "tools/cli/usage.h"
#include "tools/process/streams.h"

namespace tare::tools {
namespace {

constexpr int kFailed = 1;

void AddCommonFlags(CLI::App& command, LoadFlags& flags) {
  AddOptionFlag(command, "threads", flags);
  command.add_flag("--json", flags.json, "Print one JSON object");
}

void AddEngineFlags(CLI::App& command, LoadFlags& flags) {
  AddOptionFlag(command, "engine", flags);
  AddCommonFlags(command, flags);
}

void AddLoadFlags(CLI::App& command, LoadFlags& flags) {
  auto* cache = AddOptionFlag(command, "cache", flags);
  command.add_flag("--no-cache", flags.no_cache, "Pack into memory")->excludes(cache);
  AddEngineFlags(command, flags);
}

void AddPathFlags(CLI::App& command, ModelFlags& model) {
  command.add_option("model", model.path, "A .pte or .tare file")->required();
  command.add_option("--data", model.data, "A .ptd file with the model's weights")->allow_extra_args(false);
}

void AddModelFlags(CLI::App& command, ModelFlags& model, LoadFlags& flags) {
  AddPathFlags(command, model);
  command.add_option("--method", model.method, "The method, if the model has several");
  AddLoadFlags(command, flags);
  for (const char* option : {"cache_max_bytes", "skip_checksums", "max_run_bytes"})
    AddOptionFlag(command, option, flags);
}

CLI::Option* AddTokenizerFlag(CLI::App& command, ModelFlags& model) {
  return command
      .add_option("--tokenizer-path,--tokenizer", model.tokenizer, "A tokenizer.json or its folder, which a .pte needs")
      ->type_name("PATH");
}

void AddBenchFlags(CLI::App& command, ModelFlags& model, BenchFlags& flags) {
  auto* input = command.add_option("--input", flags.inputs, "A .npy file for each input, in order");
  command.add_option("--shape", flags.shapes, "Or a shape for each, such as 4x2048. Default: the largest")
      ->excludes(input);
  auto* profile =
      command.add_flag("--profile", flags.profile, "Time each node and kind of operator, and write a trace");
  command.add_option("--trace", flags.trace, "Where the trace goes. Default: NAME.trace.json, after the model")
      ->type_name("FILE")
      ->needs(profile);
  command.add_option("--cache-dir", flags.cache_folder, "Where to make a cache, for the time of the benchmark")
      ->excludes(profile);
  command.add_option("--launches", flags.launches, "Launches of each kind")
      ->check(CLI::Range(1, 1000))
      ->excludes(profile);
  command.add_option("--runs", flags.runs, "Runs to take percentiles of")->check(CLI::Range(1, 1000000));
  command.add_option("--prefill", flags.prefill, "Time a language model on a prompt of this many tokens")
      ->check(CLI::Range(0, INT32_MAX).description(""))
      ->excludes(input);
  command.add_option("--decode", flags.decode, "And on this many tokens, one at a time")
      ->check(CLI::Range(0, INT32_MAX).description(""))
      ->excludes(input);
  AddTokenizerFlag(command, model)->excludes(input);
}

CLI::Option* AddTargetFlag(CLI::App& command, std::string& target) {
  std::vector<std::string> names;
  while (const char* name = tare_pack_target(names.size())) names.emplace_back(name);
  return command.add_option("--target", target, "The CPU family to pack for. Default: this CPU's")
      ->check(CLI::IsMember(names));
}

void AddImportFlags(CLI::App& command, ImportFlags& flags, LoadFlags& load) {
  command.add_option("source", flags.source, "A GGUF file or a Hugging Face folder")->required();
  command.add_option("-o,--output", flags.output, "The .tare file to write")->required();
  command
      .add_option("--weights", flags.weights,
                  "The type for the matrices. Default: quantized ones as they are, and floats in a mix of 4 to 8 bits")
      ->check(CLI::IsMember({"qb4", "qb8", "qc8"}));
  auto* unpacked = command.add_flag("--unpacked", flags.unpacked, "Leave the packing to the weight cache");
  AddTargetFlag(command, flags.target)->excludes(unpacked);
  AddCommonFlags(command, load);
}

void AddPerplexityFlags(CLI::App& command, PerplexityFlags& flags) {
  command.add_option("--file", flags.file, "A UTF-8 text")->required();
  command
      .add_option("--context", flags.context,
                  "Tokens in a chunk; by default 512, or the model's limit if that is lower")
      ->check(CLI::Range(4, INT32_MAX).description(""));
  command.add_option("--chunks", flags.chunks, "Score no more than this many")
      ->check(CLI::Range(1, INT32_MAX).description(""));
}

int ExitStatusOf(Status status) {
  if (Status flushed = FlushStandardOutput(); status.ok()) status = std::move(flushed);
  if (!status.ok()) std::fprintf(stderr, "tare: %s\n", status.message().c_str());
  return status.ok() ? 0 : kFailed;
}

int Main(int argc, char** argv) {
  if (const Status occupied = OccupyClosedStreams(); !occupied.ok()) return ExitStatusOf(occupied);
  CLI::App app("Runs ExecuTorch programs and language models on the CPU, from a cache of packed weights.", "tare");
  app.set_version_flag("--version", TARE_VERSION);
  app.require_subcommand(1);
  app.footer("'tare help COMMAND' lists a command's flags.");
  ModelFlags model;
  LoadFlags load;
  std::vector<std::string> paths;
  std::string output_folder;
  std::function<Status()> chosen;  // none after --help
  const auto perform = [&](CLI::App& command, std::function<Status()> work) {
    command.footer("")->callback([&chosen, work = std::move(work)] { chosen = work; });
  };

  CLI::App& run = *app.add_subcommand("run", "Run a model on .npy inputs");
  AddModelFlags(run, model, load);
  run.add_option("--input", paths, "A .npy file for each input, in order");
  run.add_option("--output-dir", output_folder, "Where out0.npy, out1.npy, ... go")->required();
  perform(run, [&] { return Run(model, load, paths, output_folder); });

  CLI::App& inspect = *app.add_subcommand("inspect", "Summarize a model. Fills a cache only if one is named");
  AddModelFlags(inspect, model, load);
  bool verbose = false;
  inspect.add_flag("-v,--verbose", verbose, "Show every method and operator, and where each constant ended up");
  perform(inspect, [&] { return Inspect(model, load, verbose); });

  CLI::App& test = *app.add_subcommand("test", "Check cases on each engine, with the cache off, cold and warm");
  test.add_option("cases", paths, "Case folders, or folders of them")->required();
  AddLoadFlags(test, load);
  PackFlags pack_flags;
  bool tests_packed = false;
  auto* packed = test.add_flag("--packed", tests_packed, "Pack each case, and compare it with its source");
  AddTargetFlag(test, pack_flags.target)->needs(packed);
  perform(test, [&] { return Test(paths, load, tests_packed ? std::optional(pack_flags.target) : std::nullopt); });

  CLI::App& pack = *app.add_subcommand("pack", "Make a packed model, which is its own cache");
  AddPathFlags(pack, model);
  pack.add_option("-o,--output", pack_flags.output, "A .tare file, or a .pte for ExecuTorch")->required();
  AddTargetFlag(pack, pack_flags.target);
  AddEngineFlags(pack, load);
  perform(pack, [&] { return Pack(model, load, pack_flags); });

  CLI::App& unpack = *app.add_subcommand("unpack", "Give back the model that a packed one was made from");
  unpack.add_option("model", model.path, "A packed model")->required();
  unpack.add_option("-o,--output", pack_flags.output, "The model to write")->required();
  unpack.add_option("--data", model.data, "A .ptd file to write, for each that was packed")->allow_extra_args(false);
  AddCommonFlags(unpack, load);
  perform(unpack, [&] { return Unpack(model, load, pack_flags); });

  CLI::App& verify = *app.add_subcommand("verify", "Check a model for damage");
  AddPathFlags(verify, model);
  AddCommonFlags(verify, load);
  perform(verify, [&] { return Verify(model, load); });

  BenchFlags bench_flags;
  CLI::App& bench = *app.add_subcommand("bench", "Measure launch, latency and memory on each engine, or profile a run");
  AddModelFlags(bench, model, load);
  AddBenchFlags(bench, model, bench_flags);
  perform(bench, [&] { return Bench(model, load, bench_flags); });

  ImportFlags import_flags;
  CLI::App& importer = *app.add_subcommand("import", "Make a .tare file of a published language model");
  AddImportFlags(importer, import_flags, load);
  perform(importer, [&] { return Import(import_flags, load); });

  GenerateFlags generate_flags;
  CLI::App& generate = *app.add_subcommand("generate", "Continue a prompt with a language model");
  AddGenerateFlags(generate, generate_flags);
  AddModelFlags(generate, model, load);
  AddTokenizerFlag(generate, model);
  perform(generate, [&] { return Generate(model, load, generate_flags); });

  ReplyFlags chat_flags;
  CLI::App& chat = *app.add_subcommand("chat", "Talk with a language model, a line for each message");
  AddChatFlags(chat, chat_flags);
  AddModelFlags(chat, model, load);
  AddTokenizerFlag(chat, model);
  perform(chat, [&] { return Chat(model, load, chat_flags); });

  PerplexityFlags perplexity_flags;
  CLI::App& perplexity = *app.add_subcommand("perplexity", "Score the second half of each chunk of a text");
  AddPerplexityFlags(perplexity, perplexity_flags);
  AddModelFlags(perplexity, model, load);
  AddTokenizerFlag(perplexity, model);
  perform(perplexity, [&] { return Perplexity(model, load, perplexity_flags); });

  CLI::App& cache = *app.add_subcommand("cache", "Look after a cache file")->require_subcommand(1);
  const auto add_action = [&](const char* name, const char* help, CacheAction action) -> CLI::App& {
    CLI::App& command = *cache.add_subcommand(name, help);
    AddOptionFlag(command, "cache", load, "path,--cache")->description("The cache file, if not the default one");
    command.add_flag("--json", load.json, "Print one JSON object");
    perform(command, [&, action] { return MaintainCache(action, load); });
    return command;
  };
  add_action("info", "Show its size and entries", CacheAction::kInfo);
  add_action("verify", "Check every entry", CacheAction::kVerify);
  CLI::App& prune = add_action("prune", "Drop damaged and outdated entries", CacheAction::kPrune);
  AddOptionFlag(prune, "cache_max_bytes", load, "--cache-max-bytes,--max-size")
      ->description("Also drop the least recently used, down to this size; 0 for no cap");
  add_action("clear", "Delete it", CacheAction::kClear);

  if (const int usage = ParseArguments(app, {argv + 1, argv + argc}); usage != 0) return usage;
  if (!chosen) return ExitStatusOf({});
  if (const Status applied = ApplyOptions(load); !applied.ok()) return ExitStatusOf(applied);
  if (inspect.parsed() && load.named_cache().empty()) load.no_cache = true;
  if (!unpack.parsed()) WarnOfIdleFlags(model, load);  // its data files are outputs
  return ExitStatusOf(chosen());
}

}  // namespace
}  // namespace tare::tools

int main(int argc, char** argv) {
  try {
    return tare::tools::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tare: %s\n", error.what());
    return tare::tools::kFailed;
  }
}
