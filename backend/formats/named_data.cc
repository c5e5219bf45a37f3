#include "backend/formats/named_data.h"

#include <executorch_data_generated.h>

#include "backend/formats/flatbuffer.h"
#include "backend/formats/payload_reader.h"
#include "backend/formats/versions.h"

namespace tare {

void NamedData::Add(std::string_view name, const ModelBytes& bytes) {
  if (!buffers_.contains(name)) buffers_.emplace(name, AsNamedData(bytes.AsConstant(std::string(name))));
}

// Header: "FT01" at 4, "FH01" at 8; u64 table offset at 16, table size at 24, segment base at 32.
// The FlatBuffer starts at 0 and has the header inside it.
Status NamedData::AddDataFile(const ModelBytes& file) {
  TARE_ASSIGN(const SharedBytes head, file.Head(40));
  const Bytes header = head.bytes;
  if (const std::string mark = VersionMark(header, 4, "FT"); !mark.empty() && mark != "FT01") {
    return BadModel("the data file has format version ", mark, "; this Tare reads FT01");
  }
  if (!HasTag(header, 4, "FT01") || !HasTag(header, 8, "FH01") || header.size() < 40) {
    return BadModel("not an ExecuTorch data file (.ptd)");
  }
  TARE_ASSIGN(const ModelBytes body,
              file.Part(LoadUnaligned<uint64_t>(header, 16), LoadUnaligned<uint64_t>(header, 24), "the table"));
  TARE_ASSIGN(ModelBytes table, file.Part(0, body.offset - file.offset + body.size(), "the table"));
  TARE_ASSIGN(const auto* root, VerifyFlatBuffer<schema::ptd::Data>(table, "the table"));
  TARE_TRY(CheckSchemaVersion("the data file", root->version()));
  const uint64_t base = std::min(LoadUnaligned<uint64_t>(header, 32), file.size());
  TARE_ASSIGN(const ModelBytes segments, file.Part(base, file.size() - base, "the data"));
  for (const auto* named : OrEmpty(root->named())) {
    TARE_ASSIGN(const auto* segment, TableAt(root->segments(), named->segment(), "segment"));
    TARE_ASSIGN(const ModelBytes bytes, segments.Part(segment->offset(), segment->size(), TextOf(named->name())));
    Add(TextOf(named->name()), bytes);
  }
  return {};
}

Result<Constant> NamedData::Find(std::string_view name) const {
  if (const auto buffer = buffers_.find(name); buffer != buffers_.end()) return buffer->second;
  return BadArgument("'", name, "' is not in the model or its data files; is a .ptd file missing?");
}

}  // namespace tare
