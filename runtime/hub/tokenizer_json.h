#pragma once

#include "runtime/hub/json_fields.h"
#include "runtime/hub/vocabulary.h"

namespace tare::hub {

Result<Vocabulary> ParseTokenizerJson(Bytes text);
// An entry of its "added_tokens", or of the "added_tokens_decoder" in tokenizer_config.json.
Status ReadAddedToken(const Fields& added, size_t id, Vocabulary& vocabulary);

}  // namespace tare::hub
