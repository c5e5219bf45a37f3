#pragma once

// The JSON files of a Hugging Face folder.

#include "tools/import/checkpoint.h"
#include "tools/import/json_fields.h"

namespace tare::tools {

// config.json. What it leaves out has the value that transformers gives it.
Result<Architecture> HubArchitecture(const Fields& config);

// tokenizer.json
Result<Vocabulary> ParseHubTokenizer(Bytes text);

}  // namespace tare::tools
