#pragma once

#include "runtime/hub/vocabulary.h"

namespace tare::hub {

Result<Vocabulary> ParseTokenizerJson(Bytes text);

}  // namespace tare::hub
