#pragma once

#include <cstddef>

namespace tare {

// How many threads to use when the caller does not say.
size_t DefaultThreadCount();

}  // namespace tare
