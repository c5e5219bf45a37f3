#pragma once

// A published model as its headers describe it, whatever its format.

#include <filesystem>
#include <map>

#include "runtime/hub/vocabulary.h"
#include "tools/import/tensor.h"

namespace tare::tools {

// Llama 3's stretching of the slow rotary frequencies.
struct Llama3Scaling {
  double factor, low_frequency_factor, high_frequency_factor, original_context;
};

// What the tensors' shapes do not tell.
struct Architecture {
  enum Family { kLlama, kQwen2, kQwen3, kQwen3Moe };

  Family family = kLlama;
  uint32_t layers = 0;  // 0: as many as have tensors
  uint32_t heads = 0;
  uint32_t key_heads = 0;  // needed only to part a fused matrix
  uint32_t head_size = 0;  // 0: not stated
  uint32_t context_limit = 0;
  float norm_epsilon = 0;
  double rotary_base = 0;
  std::optional<Llama3Scaling> rotary_scaling;
  bool interleaved_rotary = false;  // neighbours in a head turn together, and not its halves
  std::optional<bool> tied;         // whether the embedding scores the output too; unstated, if nothing else can
  uint32_t experts_per_token = 0;
  bool normalize_shares = false;
};

// By Hugging Face's names. Each is one or more blocks of rows.
using TensorTable = std::map<std::string, std::vector<Tensor>>;

// Where a GGUF file's rotary scaling goes: a divisor for each frequency.
inline constexpr char kRotaryDivisors[] = "rotary.divisors";

struct Checkpoint {
  Architecture architecture;
  TensorTable tensors;
  std::optional<hub::Vocabulary> vocabulary;
  std::vector<std::string> files;  // that hold the tensors
};

Result<Checkpoint> ReadGgufCheckpoint(const std::filesystem::path& path);
Result<Checkpoint> ReadHubCheckpoint(const std::filesystem::path& folder);

// For a file that ends before what its header promises.
Status CutShort(uint64_t size, uint64_t needed);

}  // namespace tare::tools
