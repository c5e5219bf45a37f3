#pragma once

// A published model as its headers describe it, whatever its format.

#include <filesystem>
#include <map>

#include "runtime/huggingface/vocabulary.h"
#include "runtime/import/architecture.h"
#include "runtime/import/tensor.h"

namespace tare::importer {

// By Hugging Face's names. Each is one or more blocks of rows.
using TensorTable = std::map<std::string, std::vector<Tensor>>;

inline constexpr char kEmbeddingMatrix[] = "model.embed_tokens.weight";
inline constexpr char kOutputMatrix[] = "lm_head.weight";

// Replaces the first `from` that is in a name with its `to`, or drops the tensor if that is empty.
struct Renaming {
  std::string_view from, to;
};
Status Rename(std::span<const Renaming> renamings, TensorTable& tensors);

struct Checkpoint {
  Architecture architecture;
  TensorTable tensors;
  std::optional<hf::Vocabulary> vocabulary;
  std::vector<std::string> files;  // that hold the tensors
};

Result<Checkpoint> ReadGgufCheckpoint(const std::filesystem::path& path);
Result<Checkpoint> ReadHfCheckpoint(const std::filesystem::path& folder);

// For a file that ends before what its header promises.
Status CutShort(uint64_t size, uint64_t needed);

}  // namespace tare::importer
