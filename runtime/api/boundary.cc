#include "runtime/api/boundary.h"

#include <array>
#include <cstddef>

namespace tare::api {
namespace {

thread_local std::array<char, 2048> last_error;

static_assert(TARE_MAX_RANK == kMaxRank);
static_assert(TARE_CONTEXT_FULL == static_cast<int>(Code::kContextFull), "the two lists are in one order");

// A field added later must not land in what was padding, where an older caller may have left anything.
template <typename Struct, typename Last>
constexpr bool EndsWith(size_t offset_of_last) {
  return offset_of_last + sizeof(Last) == sizeof(Struct);
}
static_assert(EndsWith<tare_context_options, uint64_t>(offsetof(tare_context_options, flags)));
static_assert(EndsWith<tare_session_options, void*>(offsetof(tare_session_options, progress_user)));
static_assert(EndsWith<tare_tensor, tare_input>(offsetof(tare_tensor, scales)));
static_assert(EndsWith<tare_node, uint32_t>(offsetof(tare_node, experts_per_token)));

}  // namespace

tare_status Fail(tare_status status, std::string_view message) {
  // By way of the exported function: an app that links two of Tare's shared libraries reads only the first one's.
  char* const kept = const_cast<char*>(tare_last_error());
  kept[message.copy(kept, last_error.size() - 1)] = '\0';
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

Result<EngineChoice> ReadEngine(tare_engine engine) {
  static_assert(TARE_ENGINE_NATIVE == static_cast<int>(EngineChoice::kNative), "the two lists are in one order");
  if (engine < TARE_ENGINE_AUTO || engine > TARE_ENGINE_NATIVE)
    return BadArgument("there is no engine ", static_cast<int>(engine));
  return static_cast<EngineChoice>(engine);
}

Result<std::string> ReadPath(const tare_file& file) {
  TARE_TRY(Require(file.pointer, "the path"));
  return std::string(static_cast<const char*>(file.pointer));
}

Result<Shape> ReadShape(const tare_shape& shape) {
  if (shape.rank > kMaxRank) return BadArgument("rank ", shape.rank, " is past the limit of ", kMaxRank);
  return Shape::Of(std::span(shape.dims, shape.rank));
}

}  // namespace tare::api

[[gnu::noinline]] const char* tare_last_error() { return tare::api::last_error.data(); }

const char* tare_version() { return TARE_VERSION; }
