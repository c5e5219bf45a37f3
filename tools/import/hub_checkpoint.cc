// Which files of a Hugging Face folder hold what.

#include <utility>

#include "tools/import/hub.h"
#include "tools/import/safetensors.h"

namespace tare::tools {
namespace {

using Path = std::filesystem::path;

// A link whose file is missing counts, so that it is reported.
bool IsListed(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

Status WithJsonFile(const Path& path, const std::function<Status(const Fields&)>& read) {
  TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(path));
  TARE_ASSIGN(const nlohmann::json json, ParseJsonObject(file.bytes).In(path.string()));
  Status mistake;
  const Status status = read(Fields(json, mistake));
  return (mistake.ok() ? status : mistake).In(path.string());
}

// The files themselves may be links to anywhere, as they are in the hub's cache.
bool StaysInFolder(const std::string& name) {
  const Path path(name);
  return !name.empty() && name.find('\0') == std::string::npos && path.is_relative() &&
         std::count(path.begin(), path.end(), "..") == 0;
}

// For each file, the tensors to take from it. None means all.
using Shards = std::map<std::string, std::vector<std::string>>;

Result<Shards> FindShards(const Path& folder) {
  const Path index = folder / "model.safetensors.index.json";
  if (IsListed(folder / "model.safetensors")) return Shards{{"model.safetensors", {}}};
  if (!IsListed(index)) {
    const bool has_pickle = IsListed(folder / "pytorch_model.bin") || IsListed(folder / "pytorch_model.bin.index.json");
    return IoError(folder.string(), " has neither model.safetensors nor model.safetensors.index.json",
                   has_pickle ? "; Tare does not read pytorch_model.bin" : "");
  }
  Shards shards;
  TARE_TRY(WithJsonFile(index, [&](const Fields& root) {
    for (const std::string& tensor : root["weight_map"].Keys()) {
      const std::string file = root["weight_map"][tensor].Text();
      if (!StaysInFolder(file))
        return BadModel("'", tensor, "' is said to be in '", file, "', which is outside the folder");
      shards[file].push_back(tensor);
    }
    return shards.empty() ? BadModel("'weight_map' is missing or empty") : Status();
  }));
  return shards;
}

Status ReadShards(const Path& folder, Checkpoint& checkpoint) {
  TARE_ASSIGN(Shards shards, FindShards(folder));
  StoredTensors stored;
  for (auto& [name, wanted] : shards) {
    const std::string& path = checkpoint.files.emplace_back(folder / name);
    TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(path));
    TARE_ASSIGN(StoredTensors found, ParseSafetensors(file.bytes, path).In(path));
    if (wanted.empty()) stored.merge(found);
    for (const std::string& tensor : std::exchange(wanted, {})) {
      if (!stored.insert(found.extract(tensor)).inserted)
        return BadModel(path, " lacks '", tensor, "', which the index puts there");
    }
  }
  TARE_ASSIGN(checkpoint.tensors, ResolveTensors(std::move(stored)).In(folder.string()));
  return {};
}

Status AddStopTokens(const Fields& config, Vocabulary& vocabulary) {
  for (const Fields& id : config["eos_token_id"].List()) {
    if (id.Number(-1) >= 0) vocabulary.stop_tokens.push_back(static_cast<int32_t>(id.Count(0)));
  }
  return {};
}

Status ReadChatTemplate(const Path& folder, Vocabulary& vocabulary) {
  if (const Path path = folder / "chat_template.jinja"; IsListed(path)) {
    TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(path));
    vocabulary.chat_template.assign(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
    std::erase(vocabulary.chat_template, '\r');
    return {};
  }
  const Path path = folder / "tokenizer_config.json";
  return !IsListed(path) ? Status() : WithJsonFile(path, [&](const Fields& root) {
    for (const Fields& entry : root["chat_template"].List()) {
      if (!entry.json().is_object()) {
        vocabulary.chat_template = entry.Text();
      } else if (entry["name"].Text() == "default") {
        vocabulary.chat_template = entry["template"].Text();
      }
    }
    return Status();
  });
}

Result<std::optional<Vocabulary>> ReadVocabulary(const Path& folder) {
  const Path path = folder / "tokenizer.json";
  if (!IsListed(path) && IsListed(folder / "tokenizer.model")) {
    return Unsupported((folder / "tokenizer.model").string(),
                       " is a SentencePiece tokenizer; Tare needs byte-level BPE in tokenizer.json");
  }
  if (!IsListed(path) && !IsListed(folder / "tokenizer_config.json") && !IsListed(folder / "vocab.json"))
    return std::nullopt;
  TARE_ASSIGN(const SharedBytes file, MapCheckpointFile(path));
  TARE_ASSIGN(Vocabulary vocabulary, ParseHubTokenizer(file.bytes).In(path.string()));
  TARE_TRY(ReadChatTemplate(folder, vocabulary));
  for (const char* name : {"config.json", "generation_config.json"}) {
    if (!IsListed(folder / name)) continue;
    TARE_TRY(WithJsonFile(folder / name, [&](const Fields& config) { return AddStopTokens(config, vocabulary); }));
  }
  return std::optional(std::move(vocabulary));
}

}  // namespace

Result<Checkpoint> ReadHubCheckpoint(const Path& folder) {
  if (!IsListed(folder / "config.json")) {
    return IoError((folder / "config.json").string(),
                   " is missing; for a GGUF model, name its file and not its folder");
  }
  if (const Path marker = folder / "hadamard_packing.json"; IsListed(marker)) {
    return Unsupported(marker.string(), " says that the weights are rotated, which Tare cannot undo");
  }
  Checkpoint checkpoint;
  TARE_TRY(WithJsonFile(folder / "config.json", [&](const Fields& config) -> Status {
    TARE_ASSIGN(checkpoint.architecture, HubArchitecture(config));
    return {};
  }));
  TARE_TRY(ReadShards(folder, checkpoint));
  TARE_ASSIGN(checkpoint.vocabulary, ReadVocabulary(folder));
  return checkpoint;
}

}  // namespace tare::tools
