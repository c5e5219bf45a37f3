#include "runtime/text/constant_methods.h"

#include <string_view>

#include "runtime/text/calls.h"

namespace tare::text {
namespace {

bool HasMethod(const tare_model* model, std::string_view name) {
  for (size_t i = 0; const char* method = tare_model_method(model, i); ++i) {
    if (method == name) return true;
  }
  return false;
}

// The elements of all the method's outputs, in order. Empty if there is no such method.
Result<std::vector<int64_t>> ReadIntegers(tare_context* context, const tare_model* model, const char* method) {
  std::vector<int64_t> numbers;
  if (!HasMethod(model, method)) return numbers;
  const tare_session_options options{.struct_size = sizeof(options), .method = method};
  TARE_ASSIGN(Session session, OpenSession(context, model, &options));
  if (!session.inputs().empty()) return BadModel("the method '", method, "' takes inputs, but should be a constant");
  const std::vector<tare_port> ports = session.outputs();
  for (const tare_port& port : ports) {
    if (port.type != TARE_INT64) return BadModel("the method '", method, "' gives something other than int64");
    numbers.resize(numbers.size() + port.bytes / sizeof(int64_t));
  }
  std::vector<tare_output> outputs;
  int64_t* next = numbers.data();
  for (const tare_port& port : ports) {
    const size_t count = port.bytes / sizeof(int64_t);
    outputs.push_back({next, port.bytes});
    next += count;
  }
  TARE_TRY(StatusOf(session.Run({}, outputs)).In("method '", method, "'"));
  return numbers;
}

}  // namespace

Result<std::optional<size_t>> ReadContextLimit(tare_context* context, const tare_model* model) {
  for (const char* method : {"get_max_context_len", "get_max_seq_len"}) {
    TARE_ASSIGN(const std::vector<int64_t> numbers, ReadIntegers(context, model, method));
    if (numbers.empty()) continue;
    if (numbers.size() != 1 || numbers[0] <= 0) {
      return BadModel("the method '", method, "' gives ", Join(numbers), ", which is no count of tokens");
    }
    return std::optional<size_t>(numbers[0]);
  }
  return std::nullopt;
}

Result<std::vector<int32_t>> ReadStopTokens(tare_context* context, const tare_model* model, size_t vocabulary) {
  TARE_ASSIGN(const std::vector<int64_t> ids, ReadIntegers(context, model, "get_eos_ids"));
  std::vector<int32_t> tokens;
  for (const int64_t id : ids) {
    if (static_cast<uint64_t>(id) < vocabulary) tokens.push_back(static_cast<int32_t>(id));
  }
  return tokens;
}

}  // namespace tare::text
