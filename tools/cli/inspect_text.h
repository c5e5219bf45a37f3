#pragma once

#include "tools/cli/app.h"

namespace tare::tools {

// The report of `tare inspect` as text: a summary that fits one screen, or if `verbose` all of it.
void PrintInspection(const Json& report, const tare_model_info& about, const LoadReport& loaded, bool verbose);

}  // namespace tare::tools
