#pragma once

// The default formats for a checkpoint of floats. They may take as many bytes as llama.cpp's Q4_K_M would, and spend
// them where a model is most sensitive. Only shapes and roles count, so the import can still stream.

#include <map>
#include <span>
#include <string>

#include "backend/graph/data_type.h"

namespace tare::importer {

enum class MatrixRole {
  kEmbedding,
  kOutput,  // scores the tokens, and may be the embedding too
  kQuery,
  kKey,
  kValue,
  kConvInput,
  kMixerOutput,  // of attention or a convolution
  kGate,
  kUp,
  kDown,
};

struct MatrixPlace {
  MatrixRole role;
  size_t layer = 0;
};

struct FloatMatrix {
  std::string name;
  MatrixPlace place;
  uint64_t rows, columns;  // the columns are whole groups
};

using MatrixTypes = std::map<std::string, DataType>;

MatrixTypes AllocateBits(std::span<const FloatMatrix> matrices);

}  // namespace tare::importer
