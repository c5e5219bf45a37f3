#pragma once

#include <memory>
#include <string>

#include "backend/base/file_system.h"
#include "backend/graph/constant.h"

namespace tare {

// The bytes of a model or a part of one. Readers parse `view`, and leave constants to be read from `source`,
// so that parsing touches few pages and no weight stays in memory.
//
// A file may be overwritten or cut while its model is open, and touching its mapping would then end the process. So
// headers and tables are parsed from copies, and `source` fails once the file has changed.
struct ModelBytes {
  std::string name;  // for messages
  SharedBytes view;
  std::shared_ptr<const Source> source;
  uint64_t offset = 0;         // of `view` in `source`
  bool is_mapped = false;      // `view` shows a file as it is now
  uint64_t unviewed_size = 0;  // for bytes that `source` computes on demand, and that only Detached gives a view

  static Result<ModelBytes> FromPath(const std::string& path, FileSystem& file_system = HostFileSystem());
  static Result<ModelBytes> FromFile(std::string name, std::unique_ptr<File> file, uint64_t offset, uint64_t size);
  static ModelBytes FromMemory(std::string name, SharedBytes memory);
  static ModelBytes FromSource(std::string name, std::shared_ptr<const Source> source, uint64_t size);

  uint64_t size() const { return view.bytes.size() + unviewed_size; }
  // `what` names the part in the error if it does not fit.
  Result<ModelBytes> Part(uint64_t at, uint64_t length, std::string_view what) const;
  // The part that `inside`, a range of the view, covers.
  ModelBytes PartAt(Bytes inside) const;
  // The first bytes, or all if there are fewer, read from the source.
  Result<SharedBytes> Head(uint64_t length) const;
  // The same bytes, copied out of the mapping so that they cannot change. A table that is so large that it must have
  // weights inside stays mapped.
  Result<ModelBytes> Detached() const;
  Constant AsConstant(std::string constant_name) const;
};

}  // namespace tare
