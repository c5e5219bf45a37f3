#pragma once

// What an exported language model says of itself, in methods that take nothing and return constants.

#include <optional>
#include <vector>

#include "backend/base/status.h"
#include "tare/tare.h"

namespace tare::text {

// get_max_context_len, else get_max_seq_len, else none.
Result<std::optional<size_t>> ReadContextLimit(tare_context* context, const tare_model* model);

// get_eos_ids, without those outside the vocabulary: an exporter's defaults may be those of another model.
Result<std::vector<int32_t>> ReadStopTokens(tare_context* context, const tare_model* model, size_t vocabulary);

}  // namespace tare::text
