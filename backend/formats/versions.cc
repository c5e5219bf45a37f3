#include "backend/formats/versions.h"

namespace tare {

std::string VersionMark(Bytes bytes, size_t offset, std::string_view letters) {
  if (!HasTag(bytes, offset, letters) || !Fits(offset, 4, bytes.size())) return {};
  const std::string mark(reinterpret_cast<const char*>(bytes.data()) + offset, 4);
  return mark.find_first_not_of("0123456789", letters.size()) == std::string::npos ? mark : std::string();
}

Status CheckSchemaVersion(std::string_view what, uint32_t version) {
  return version == 0 ? Status() : BadModel(what, " has format version ", version, "; this Tare reads version 0");
}

// The graph's identifier is at 4. With a header, "XH00" stands there, and the graph's u32 offset at 10.
Status CheckPayloadVersion(const ModelBytes& payload) {
  TARE_ASSIGN(SharedBytes head, payload.Head(14));
  if (HasTag(head.bytes, 4, "XH00")) {
    if (head.bytes.size() < 14) return {};
    const Result<ModelBytes> graph = payload.Part(LoadUnaligned<uint32_t>(head.bytes, 10), 8, "the graph");
    if (!graph.ok()) return {};
    TARE_ASSIGN(head, graph->Head(8));
  }
  if (head.bytes.size() < 8 || HasTag(head.bytes, 4, "XN00") || HasTag(head.bytes, 4, "XN01")) return {};
  const std::string mark = VersionMark(head.bytes, 4, "XN") + VersionMark(head.bytes, 4, "XH");
  return Unsupported("the payload has ", mark.empty() ? "an unknown format" : "format version " + mark,
                     "; this Tare reads XN00 and XN01");
}

}  // namespace tare
