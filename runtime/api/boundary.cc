#include "runtime/api/boundary.h"

#include <array>

namespace tare::api {
namespace {

thread_local std::array<char, 2048> last_error;

static_assert(TARE_MAX_RANK == kMaxRank);
static_assert(TARE_CANCELLED == static_cast<int>(Code::kCancelled), "the two lists are in one order");

}  // namespace

tare_status Fail(tare_status status, std::string_view message) {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

tare_status Report(const Status& status) {
  return status.ok() ? TARE_OK : Fail(static_cast<tare_status>(status.code()), status.message());
}

Status CheckStructSize(size_t size, const char* name) {
  constexpr size_t kLargestPlausible = 4096;
  if (size >= sizeof(size_t) && size <= kLargestPlausible && size % alignof(size_t) == 0) return {};
  return BadArgument("struct_size is ", size, ", but must be sizeof(", name, ")");
}

Result<Shape> ReadShape(const tare_shape& shape) {
  if (shape.rank > kMaxRank) return BadArgument("rank ", shape.rank, " is past the limit of ", kMaxRank);
  return Shape::Of(std::span(shape.dims, shape.rank));
}

tare_shape ToPublic(const Shape& shape) {
  tare_shape result{.rank = shape.rank()};
  std::ranges::copy(shape, result.dims);
  return result;
}

}  // namespace tare::api

const char* tare_last_error() { return tare::api::last_error.data(); }

const char* tare_version() { return TARE_VERSION; }
