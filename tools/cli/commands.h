#pragma once

// The commands of `tare`, apart from the parsing of their arguments.
// Each prints its results, as text or as one JSON object, and returns what went wrong.

#include <optional>
#include <string>
#include <vector>

#include "backend/compiler/compile.h"

namespace tare::tools {

// Evicting beyond this keeps the command's own cache from growing for ever.
inline constexpr uint64_t kDefaultCacheCap = uint64_t{4} << 30;

struct LoadFlags {
  std::string cache_path;  // empty: the default
  bool no_cache = false;
  std::optional<uint64_t> cache_max_bytes;
  bool no_verify = false;
  std::optional<EngineChoice> engine;
  size_t threads = 0;  // 0: the default
  bool json = false;
};

struct ModelFlags {
  std::string path;
  std::vector<std::string> data;
  std::string method;
  std::optional<std::string> tokenizer;  // a tokenizer.json, or its folder
};

Status Run(const ModelFlags& model, const LoadFlags& load, const std::vector<std::string>& inputs,
           const std::string& output_folder);
Status Inspect(const ModelFlags& model, const LoadFlags& load);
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
  size_t launches = 5;
  std::optional<size_t> runs;
  std::optional<size_t> prefill, decode;  // tokens
  bool profile = false;
  std::optional<std::string> trace;  // where the profile's trace goes
};
Status Bench(const ModelFlags& model, const LoadFlags& load, const BenchFlags& flags);

struct ImportFlags {
  std::string source;
  std::string output;
  std::optional<DataType> weights;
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
  std::optional<uint64_t> seed = 0;  // none: a random one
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
Status TendCache(CacheAction action, const LoadFlags& flags);

}  // namespace tare::tools
