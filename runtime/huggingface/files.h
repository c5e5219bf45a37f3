#pragma once

// The files of a downloaded model. Errors name the file, and the usual ways in which a download goes wrong.

#include <filesystem>
#include <functional>

#include "runtime/huggingface/json_fields.h"

namespace tare::hf {

// Whether the name exists. A dangling link counts, so that opening it reports the missing file.
bool IsListed(const std::filesystem::path& path);

// Mapped, so that parsing a header touches only the header.
Result<SharedBytes> MapCheckpointFile(const std::filesystem::path& path);

// A field of the wrong type is reported before what `read` returns.
Status WithJsonFile(const std::filesystem::path& path, const std::function<Status(const Fields&)>& read);

}  // namespace tare::hf
