#pragma once

// The commands of `tare`, apart from the parsing of their arguments.
// Each prints its results, as text or as one JSON object, and returns what went wrong.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/base/status.h"
#include "tare/tare.hpp"

namespace tare::tools {

// As good as no cap. Unlike 0, which a user may have asked for, it lets the default cache have its own.
inline constexpr uint64_t kCapNotNamed = UINT64_MAX;

struct LoadFlags {
  std::map<std::string, std::string> given;  // the library's options that came as flags, by name
  Options options;                           // those, over the environment's. Borrows from `given`
  bool no_cache = false;
  bool json = false;

  // By a flag or the environment; otherwise empty.
  std::string named_cache() const {
    return options.context.cache.kind == TARE_FILE_PATH ? static_cast<const char*>(options.context.cache.pointer) : "";
  }
  bool names_engine() const { return given.contains("engine") || options.session.engine != TARE_ENGINE_AUTO; }
};

struct ModelFlags {
  std::string path;
  std::vector<std::string> data;
  std::string method;
  std::optional<std::string> tokenizer;  // a tokenizer.json, or its folder
};

Status Run(const ModelFlags& model, const LoadFlags& load, const std::vector<std::string>& inputs,
           const std::string& output_folder);
Status Inspect(const ModelFlags& model, const LoadFlags& load, bool verbose);
// With `packed_for`, which may be empty for this CPU, it tries each case as a packed model.
Status Test(const std::vector<std::string>& paths, const LoadFlags& load, const std::optional<std::string>& packed_for);

struct PackFlags {
  std::string output;
  std::string target;  // empty: this CPU
};
// These three use the engine, the threads and `json` of the load flags. For Unpack, the data files are outputs.
Status Pack(const ModelFlags& flags, const LoadFlags& load, const PackFlags& pack);
Status Unpack(const ModelFlags& flags, const LoadFlags& load, const PackFlags& pack);
Status Verify(const ModelFlags& flags, const LoadFlags& load);

inline constexpr size_t kDefaultRuns = 50;

struct BenchFlags {
  std::vector<std::string> inputs;  // .npy files
  std::vector<std::string> shapes;  // such as "4x2048", for made-up inputs
  std::string cache_folder;         // empty: the system's temporary folder
  std::optional<size_t> launches;
  std::optional<size_t> runs;
  std::optional<size_t> prefill, decode;  // tokens
  bool profile = false;
  std::optional<std::string> trace;  // where the profile's trace goes
};
Status Bench(const ModelFlags& model, const LoadFlags& load, const BenchFlags& flags);

struct ImportFlags {
  std::string source;
  std::string output;
  std::string weights;  // empty: what suits each tensor
  bool unpacked = false;
  std::string target;  // empty: this CPU
};
// Uses the threads and `json` of the load flags.
Status Import(const ImportFlags& flags, const LoadFlags& load);

// What `generate` and `chat` share.
struct ReplyFlags {
  std::optional<std::string> system;
  std::optional<std::string> tools;                 // a file
  std::vector<std::string> template_variables;      // NAME=VALUE
  std::optional<std::string> json_schema, grammar;  // files
  std::optional<std::string> state;                 // a file
  size_t context_limit = 0;                         // 0: the model's
  size_t max_tokens = 0;
  double temperature = 0, top_p = 1, min_p = 0, repeat_penalty = 1;
  size_t top_k = 0, repeat_window = 0;
  std::optional<uint64_t> seed;
  bool random_seed = false;
  std::vector<std::string> stop_strings;
  std::optional<size_t> top_log_probabilities;
};

struct GenerateFlags {
  std::optional<std::string> prompt;
  std::string prompt_file = "-";
  bool chat = false;
  std::optional<std::string> messages;  // a file
  std::optional<std::string> reply_start;
  ReplyFlags reply;
};

struct PerplexityFlags {
  std::string file;
  std::optional<size_t> context;
  size_t chunks = SIZE_MAX;
};

// These need the text library.
Status Chat(const ModelFlags& flags, const LoadFlags& load, const ReplyFlags& reply);
Status Generate(const ModelFlags& flags, const LoadFlags& load, const GenerateFlags& generate);
Status Perplexity(const ModelFlags& flags, const LoadFlags& load, const PerplexityFlags& perplexity);
Status BenchLanguageModel(const ModelFlags& flags, const LoadFlags& load, const BenchFlags& bench);

enum class CacheAction { kInfo, kVerify, kPrune, kClear };
// Uses the path, the cap and `json` of the flags.
Status MaintainCache(CacheAction action, const LoadFlags& flags);

}  // namespace tare::tools
