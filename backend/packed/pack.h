#pragma once

// Writing packed models, and what they were made from. An output appears whole and synced, or not at all.

#include <map>

#include "backend/compiler/choose.h"
#include "backend/compiler/progress.h"
#include "backend/formats/model_file.h"
#include "kernels/targets.h"

namespace tare {

struct WriteOptions {
  size_t threads = 1;  // no more than eight are used, which bounds the memory
  Progress progress;
  FileSystem* file_system = &HostFileSystem();
};

struct PackOptions {
  const kernels::Target* target = nullptr;  // null: this CPU
  EngineChoice engine = EngineChoice::kAuto;
  // For the importer, whose weights are converted as they are read, and have placeholder digests until then. Called
  // after the entries are written. Maps each placeholder to the real digest, which the source must hold from then on.
  std::function<Result<std::map<Digest, Digest>>()> resolve_digests;
};

// Null for an empty name. Fails with the names that there are.
Result<const kernels::Target*> ParseTarget(std::string_view name);

// A path that ends in .pte gets an ExecuTorch program.
Status PackModel(const ModelFile& model, const std::string& path, const PackOptions& packing,
                 const WriteOptions& writing);

// Gives back the very files that were packed: the model, and then each data file. Given one path for several, it
// writes a .tare file that has them all inside, and no packed weights.
Status UnpackModel(const ModelFile& model, std::span<const std::string> paths, const WriteOptions& writing);

}  // namespace tare
