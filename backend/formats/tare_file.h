#pragma once

// Tare's own model format. docs/models.md describes it.

#include <array>
#include <span>

#include "backend/formats/model_file.h"

namespace tare {

struct TareFileHeader {
  static constexpr uint64_t kVersion = 1;

  std::array<char, 8> magic = {'T', 'a', 'r', 'e', 'M', 'o', 'd', 'l'};
  uint64_t version = kVersion;
  uint64_t graphs_offset = 0;  // of the FlatBuffer
  uint64_t graphs_size = 0;
  Digest graphs_digest;
  std::array<uint64_t, 2> reserved{};
};
static_assert(sizeof(TareFileHeader) == 64);

bool LooksLikeTareFile(Bytes bytes);
inline Status UnknownVersion(uint64_t version) {
  return Unsupported("the file has format version ", version, "; this Tare reads versions 1 and 2");
}
Result<std::unique_ptr<ModelFile>> OpenTareFile(const ModelBytes& file);

struct NamedGraph {
  std::string name;
  Graph graph;
};

// Streams the constants through a small buffer, and stores equal ones once. The file appears whole or not at all.
Status WriteTareFile(const std::string& path, std::vector<NamedGraph> methods,
                     FileSystem& file_system = HostFileSystem());

}  // namespace tare
