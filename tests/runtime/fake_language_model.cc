#include "tests/runtime/fake_language_model.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "kernels/float16.h"
#include "tare/tare.hpp"

namespace tare::test {

std::vector<float> FakeLogits(std::span<const int32_t> tokens, size_t rows) {
  std::vector<float> logits;
  uint64_t hash = 1;
  for (size_t i = 0; i < tokens.size(); ++i) {
    hash = (hash + tokens[i]) * 0x9E3779B97F4A7C15;
    if (i + rows < tokens.size()) continue;
    for (const uint8_t byte : std::bit_cast<std::array<uint8_t, kFakeVocabulary>>(hash)) logits.push_back(byte);
  }
  return logits;
}

}  // namespace tare::test

using tare::Dims;
using tare::test::kFakeVocabulary;
using Positions = tare_model::Positions;
using State = tare_model::State;

struct tare_session {  // NOLINT(readability-identifier-naming)
  const tare_model* model;
  const std::vector<std::vector<int64_t>>* constant = nullptr;
  std::vector<tare_port> inputs, outputs;
  tare_state_info state{};
  std::vector<int32_t> seen;

  size_t length() const { return inputs[0].shape.dims[1]; }
  size_t rows() const { return model->scores_all ? length() : 1; }
};

namespace {

tare_port MakePort(tare_type type, const tare_shape& shape, bool dynamic = false, size_t bytes = 0) {
  return {.type = type, .dynamic_axes = dynamic ? ~0U : 0, .max_shape = shape, .shape = shape, .bytes = bytes};
}

void WriteLogits(const std::vector<float>& logits, tare_type type, void* output) {
  for (size_t i = 0; i < logits.size(); ++i) {
    if (type == TARE_FP32) {
      static_cast<float*>(output)[i] = logits[i];
    } else {
      static_cast<uint16_t*>(output)[i] = (type == TARE_FP16 ? tare::RoundUpToFp16 : tare::TruncateToBf16)(logits[i]);
    }
  }
}

}  // namespace

const char* tare_last_error() { return "the fake refused"; }

const char* tare_model_method(const tare_model* model, size_t index) {
  if (index > model->constants.size()) return nullptr;
  return index == model->constants.size() ? "forward" : std::next(model->constants.begin(), index)->first.c_str();
}

tare_status tare_session_open(tare_context*, const tare_model* model, const tare_session_options* options,
                              tare_session** session) {
  tare_session& opened = *(*session = new tare_session{model});
  if (options != nullptr) {
    opened.constant = &model->constants.at(options->method);
    for (const std::vector<int64_t>& output : *opened.constant) {
      opened.outputs.push_back(MakePort(TARE_INT64, Dims({output.size()}), false, output.size() * sizeof(int64_t)));
    }
    return TARE_OK;
  }
  const size_t length = model->max_tokens;
  opened.inputs = {MakePort(TARE_INT64, Dims({1, length}), model->dynamic)};
  if (model->positions == Positions::kFirst) opened.inputs.push_back(MakePort(TARE_INT64, Dims({1})));
  if (model->positions == Positions::kEach) opened.inputs.push_back(MakePort(TARE_INT64, Dims({length}), true));
  opened.outputs = {
      MakePort(model->logit_type, model->scores_all ? Dims({1, length, kFakeVocabulary}) : Dims({1, kFakeVocabulary}))};
  opened.state = {.buffers = model->state == State::kNone ? 0U : 1U, .positional = model->state != State::kRecurrent};
  return TARE_OK;
}

void tare_session_close(tare_session* session) { delete session; }

const tare_port* tare_session_input(const tare_session* session, size_t index) {
  return index < session->inputs.size() ? &session->inputs[index] : nullptr;
}

const tare_port* tare_session_output(const tare_session* session, size_t index) {
  return index < session->outputs.size() ? &session->outputs[index] : nullptr;
}

const tare_state_info* tare_session_state(const tare_session* session) { return &session->state; }

void tare_session_watch_runs(tare_session* /*session*/, tare_progress_callback /*progress*/, void* /*user*/) {}

size_t tare_session_plan_sequence(tare_session* /*session*/, size_t shared, size_t /*length*/) { return shared; }

tare_status tare_session_reset(tare_session* session) {
  ++session->model->resets;
  session->seen.clear();
  return TARE_OK;
}

tare_status tare_session_resize(tare_session* session, const tare_shape* shapes, size_t count) {
  const tare_model& model = *session->model;
  const size_t length = shapes[0].dims[1];
  if (count != session->inputs.size() || (model.dynamic ? length > model.max_tokens : length != model.max_tokens) ||
      (count == 2 && shapes[1].dims[0] != (model.positions == Positions::kEach ? length : 1))) {
    return TARE_BAD_ARGUMENT;
  }
  for (size_t i = 0; i < count; ++i) session->inputs[i].shape = shapes[i];
  session->outputs[0].bytes = session->rows() * kFakeVocabulary * (model.logit_type == TARE_FP32 ? 4 : 2);
  return TARE_OK;
}

tare_status tare_session_run(tare_session* session, const tare_input* inputs, size_t input_count,
                             const tare_output* outputs, size_t output_count) {
  if (input_count != session->inputs.size() || output_count != session->outputs.size()) return TARE_BAD_ARGUMENT;
  for (size_t i = 0; i < output_count; ++i) {
    if (outputs[i].size < session->outputs[i].bytes) return TARE_BAD_ARGUMENT;
    if (session->constant != nullptr) std::memcpy(outputs[i].data, (*session->constant)[i].data(), outputs[i].size);
  }
  if (session->constant != nullptr) return TARE_OK;

  const tare_model& model = *session->model;
  std::vector<int32_t>& seen = session->seen;
  if (model.state == State::kNone) seen.clear();
  if (input_count == 2) {
    const std::span positions(static_cast<const int64_t*>(inputs[1].data), session->inputs[1].shape.dims[0]);
    const auto has_gap = [](int64_t a, int64_t b) { return b != a + 1; };
    if (positions[0] > std::ssize(seen) || std::ranges::adjacent_find(positions, has_gap) != positions.end()) {
      return TARE_BAD_ARGUMENT;
    }
    if (model.state == State::kKvCache) seen.resize(positions[0]);
  }
  const auto* tokens = static_cast<const int64_t*>(inputs[0].data);
  seen.insert(seen.end(), tokens, tokens + session->length());
  model.batches.push_back(session->length());
  if (std::exchange(model.fail_next_run, false)) return TARE_OUT_OF_MEMORY;
  WriteLogits(tare::test::FakeLogits(seen, session->rows()), model.logit_type, outputs[0].data);
  return TARE_OK;
}
