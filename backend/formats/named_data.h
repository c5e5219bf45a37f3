#pragma once

#include <map>
#include <string>

#include "backend/formats/model_bytes.h"

namespace tare {

// The buffers that a program and its data files hold by name.
class NamedData {
 public:
  // The first buffer of a name wins.
  void Add(std::string_view name, const ModelBytes& bytes);
  // Adds all buffers of a .ptd file.
  Status AddDataFile(const ModelBytes& file);

  Result<Constant> Find(std::string_view name) const;

 private:
  std::map<std::string, Constant, std::less<>> buffers_;
};

}  // namespace tare
