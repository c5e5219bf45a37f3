// Which files of a Hugging Face folder hold what.

#include <utility>

#include "runtime/huggingface/files.h"
#include "runtime/huggingface/tokenizer_folder.h"
#include "runtime/import/family.h"
#include "runtime/import/hf_config.h"
#include "runtime/import/safetensors.h"

namespace tare::importer {
namespace {

using hf::Fields;
using hf::IsListed;
using hf::WithJsonFile;
using Path = std::filesystem::path;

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
    TARE_ASSIGN(const SharedBytes file, hf::MapCheckpointFile(path));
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

}  // namespace

Result<Checkpoint> ReadHfCheckpoint(const Path& folder) {
  if (!IsListed(folder / "config.json")) {
    return IoError((folder / "config.json").string(),
                   " is missing; for a GGUF model, name its file and not its folder");
  }
  if (const Path marker = folder / "hadamard_packing.json"; IsListed(marker)) {
    return Unsupported(marker.string(), " says that the weights are rotated, which Tare cannot undo");
  }
  Checkpoint checkpoint;
  TARE_TRY(WithJsonFile(folder / "config.json", [&](const Fields& config) -> Status {
    TARE_ASSIGN(checkpoint.architecture, HfArchitecture(config));
    return {};
  }));
  TARE_TRY(ReadShards(folder, checkpoint));
  TARE_TRY(Rename(checkpoint.architecture.family->hf_names, checkpoint.tensors).In(folder.string()));
  if (hf::HasTokenizer(folder)) {
    TARE_ASSIGN(checkpoint.vocabulary, hf::ReadTokenizer(folder));
  }
  return checkpoint;
}

}  // namespace tare::importer
