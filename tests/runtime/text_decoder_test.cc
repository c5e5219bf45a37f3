#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "runtime/text/decoder.h"
#include "tests/runtime/fake_language_model.h"

namespace tare::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using text::Decoder;
using Tokens = std::vector<int32_t>;
using enum tare_model::State;

constexpr auto kNoPositions = tare_model::Positions::kNone;
constexpr auto kEachPosition = tare_model::Positions::kEach;

Result<Decoder> TryOpen(const tare_model& model) { return Decoder::Open(nullptr, &model, nullptr, nullptr); }

Decoder Open(const tare_model& model) {
  Result<Decoder> decoder = TryOpen(model);
  if (!decoder.ok()) throw std::runtime_error(decoder.status().message());
  return *std::move(decoder);
}

void ExpectLogits(Decoder& decoder, const Tokens& tokens, size_t rows = 1) {
  const Result<std::span<float>> logits = decoder.Logits(tokens, rows);
  ASSERT_TRUE(logits.ok()) << logits.status().message();
  EXPECT_EQ(std::vector(logits->begin(), logits->end()), FakeLogits(tokens, rows));
}

TEST(TextDecoderTest, EverySignatureScoresSequencesThatGrowShrinkAndFork) {
  const std::map<std::string, tare_model> models = {
      {"export_llm", {}},
      {"full logits", {.scores_all = true}},
      {"one token", {.max_tokens = 1, .dynamic = false}},
      {"optimum", {.positions = kEachPosition, .scores_all = true}},
      {"optimum, last row", {.positions = kEachPosition}},
      {"fp16", {.logit_type = TARE_FP16}},
      {"bf16", {.scores_all = true, .logit_type = TARE_BF16}},
      {"recurrent", {.state = kRecurrent}},
      {"recurrent, full logits", {.state = kRecurrent, .scores_all = true}},
      {"no cache", {.positions = kNoPositions, .state = kNone, .max_tokens = 20, .scores_all = true}},
      {"no cache, last row", {.positions = kNoPositions, .state = kNone, .max_tokens = 20}},
      {"no cache, padded",
       {.positions = kNoPositions, .state = kNone, .max_tokens = 20, .dynamic = false, .scores_all = true}},
      {"positions but no cache", {.positions = kEachPosition, .state = kNone, .max_tokens = 20}},
      {"state but no positions", {.positions = kNoPositions, .state = kRecurrent, .max_tokens = 20}}};
  for (const auto& [name, model] : models) {
    SCOPED_TRACE(name);
    Decoder decoder = Open(model);
    std::mt19937 random(1);
    Tokens tokens;
    for (int call = 0; call < 200; ++call) {
      if (random() % 3 == 0 || tokens.size() == 20) tokens.resize(random() % (tokens.size() + 1));
      for (size_t more = 1 + random() % 12; more != 0 && tokens.size() < 20; --more) {
        tokens.push_back(static_cast<int32_t>(random() % kFakeVocabulary));
      }
      if (call % 7 == 6) {
        model.fail_next_run = true;
        EXPECT_EQ(decoder.Logits(tokens, 1).status().code(), Code::kOutOfMemory);
      }
      ExpectLogits(decoder, tokens, random() % 2 == 0 ? 1 : 1 + random() % tokens.size());
    }
  }
}

TEST(TextDecoderTest, AKvCacheGoesBackWithoutReplaying) {
  const tare_model model;
  Decoder decoder = Open(model);
  ExpectLogits(decoder, {1, 2, 3, 4, 5, 6, 7});
  ExpectLogits(decoder, {1, 2, 3, 4, 5, 6, 7, 1});
  ExpectLogits(decoder, {1, 2, 3, 0, 0, 0, 0}, 3);
  EXPECT_THAT(model.batches, ElementsAre(5, 2, 1, 2, 1, 1));
  EXPECT_EQ(model.resets, 0);
  EXPECT_TRUE(decoder.Reset().ok());
  EXPECT_EQ(model.resets, 1);
}

TEST(TextDecoderTest, OtherStateIsResetOnlyToGoBack) {
  const tare_model model{.state = kRecurrent};
  Decoder decoder = Open(model);
  ExpectLogits(decoder, {1, 2, 3});
  ExpectLogits(decoder, {1, 2, 3, 4});
  EXPECT_EQ(model.resets, 0);
  ExpectLogits(decoder, {1, 2, 3, 5});
  EXPECT_EQ(model.resets, 1);
  EXPECT_THAT(model.batches, ElementsAre(3, 1, 4));
}

TEST(TextDecoderTest, BatchesAreBoundedWhereEveryTokenIsScored) {
  const tare_model model{.max_tokens = 1000, .scores_all = true, .constants = {}};
  Decoder decoder = Open(model);
  ExpectLogits(decoder, Tokens(600, 3));
  EXPECT_THAT(model.batches, ElementsAre(256, 256, 88));
}

TEST(TextDecoderTest, ContextLimitComesFromConstantsOrTheTokensBound) {
  tare_model model{.constants = {{"get_max_context_len", {{20}}}, {"get_max_seq_len", {{6}}}}};
  EXPECT_EQ(Open(model).context_limit(), 20);
  EXPECT_THAT(Open(model).Logits(Tokens(21), 1).status().message(), HasSubstr("context limit of 20"));
  model.constants.erase("get_max_context_len");
  EXPECT_EQ(Open(model).context_limit(), 6);
  model.constants.clear();
  EXPECT_EQ(Open(model).context_limit(), 5);
  EXPECT_EQ(Open({.positions = kNoPositions, .state = kNone}).context_limit(), 5) << "all must fit in one run";
  model.constants["get_max_seq_len"] = {{-1}};
  EXPECT_THAT(TryOpen(model).status().message(), HasSubstr("'get_max_seq_len' gives -1"));
}

TEST(TextDecoderTest, StopTokensAreScalarsOrATensorWithinTheVocabulary) {
  using Outputs = std::vector<std::vector<int64_t>>;
  for (const Outputs& ids : {Outputs{{2}, {128001}, {7}}, Outputs{{-1, 2, 7, 8, (int64_t{1} << 32) + 1}}}) {
    const tare_model model{.constants = {{"get_eos_ids", ids}}};
    const Decoder decoder = Open(model);
    EXPECT_EQ(Tokens(decoder.stop_tokens().begin(), decoder.stop_tokens().end()), (Tokens{2, 7}));
  }
}

TEST(TextDecoderTest, OtherMethodsAreRefusedWithTheirPorts) {
  EXPECT_THAT(TryOpen({.dynamic = false}).status().message(), HasSubstr("takes exactly 5 tokens"));
  EXPECT_THAT(TryOpen({.logit_type = TARE_INT64}).status().message(),
              HasSubstr("takes (int64 [1, 5], int64 [1]) and gives (int64 [1, 8])"));
  const tare_port ids{.type = TARE_INT64, .max_shape = Dims({1, 5})};
  const tare_port hidden{.type = TARE_FP32, .max_shape = Dims({1, 5, 8})};
  EXPECT_FALSE(text::ReadSignature(std::vector{ids, ids}, {&hidden, 1}).ok()) << "an encoder, with its mask";
  EXPECT_FALSE(text::ReadSignature({}, {&hidden, 1}).ok());
  EXPECT_FALSE(text::ReadSignature({&ids, 1}, {}).ok());
}

}  // namespace
}  // namespace tare::test
