#pragma once

#include <string>
#include <vector>

#include "backend/graph/graph.h"

namespace tare {

struct StoredConstant {
  std::string name;
  uint64_t offset = 0;  // in the file
  uint64_t size = 0;
  Digest digest;
};

struct StoredMethod {
  std::string name;
  Graph graph;
  std::vector<uint32_t> constants;  // for each of the graph's, its index among the file's
};

// What the FlatBuffer of a .tare file holds.
struct TareTables {
  std::vector<StoredMethod> methods;
  std::vector<StoredConstant> constants;
  std::vector<StoredConstant> metadata;

  SharedBytes Serialize() const;
};

}  // namespace tare
