#pragma once

// The versions of ExecuTorch's formats that Tare reads. A later one may parse, and mean something else.

#include <string>
#include <string_view>

#include "backend/formats/model_bytes.h"

namespace tare {

// The identifier at `offset`, such as "ET12", if it is `letters` and two digits. Otherwise empty.
std::string VersionMark(Bytes bytes, size_t offset, std::string_view letters);

// Checks the version of a .pte or a .ptd. ExecuTorch calls a later one invalid, and so it is a bad model here.
Status CheckSchemaVersion(std::string_view what, uint32_t version);

// Fails with kUnsupported unless the graph is marked XN00 or XN01. One that is cut short is left to the reader.
Status CheckPayloadVersion(const ModelBytes& payload);

}  // namespace tare
