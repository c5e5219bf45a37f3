// tare/text.hpp. What the text library computes is tested in tests/language.

#include <tare/text.hpp>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

class TextWrapperTest : public ::testing::Test {
 protected:
  Text OpenText(const tare_text_options& options = {}) { return Ok(Text::Open(context, model, options)); }

  Context context = Ok(Context::Create({.threads = 1}));
  const Model model = Ok(Model::Open(TARE_TESTS_DIR "/language/version1.tare"));
  Text text = OpenText();
  const std::vector<int32_t> prompt = Ok(text.Encode("Once upon a time"));
};

TEST_F(TextWrapperTest, ResultsOutlastTheNextCall) {
  const std::string decoded = Ok(text.Decode(prompt));
  const Generation first = Ok(text.Generate(prompt, {.max_tokens = 5}));
  Ok(text.Chat({{"user", "Something else"}}, {.max_tokens = 9, .temperature = 1}));
  EXPECT_EQ(decoded, "Once upon a time");
  EXPECT_EQ(first.ending, TARE_END_MAX_TOKENS);
  EXPECT_EQ(first.tokens.size(), 5);
  EXPECT_EQ(first.text, Ok(text.Decode(first.tokens)));
  const std::span logits(Ok(text.Logits(prompt)), text.info().vocabulary);
  EXPECT_EQ(std::ranges::max_element(logits) - logits.begin(), first.tokens[0]);
}

TEST_F(TextWrapperTest, CallbacksSeeEverythingAndMayEndTheReply) {
  std::string streamed;
  std::vector<int32_t> tokens;
  uint64_t prefilled = 0;
  const auto on_text = [&](std::string_view piece) { return !(streamed += piece).empty(); };
  const auto on_token = [&](const tare_new_token& token) { return tokens.emplace_back(token.id) >= 0; };
  const auto on_progress = [&](uint64_t done, uint64_t total) { return (prefilled = done) <= total; };
  const Generation reply = Ok(text.Generate(prompt, {.max_tokens = 6}, on_text, on_token, on_progress));
  EXPECT_EQ(streamed, reply.text);
  EXPECT_EQ(tokens, reply.tokens);
  EXPECT_EQ(prefilled, prompt.size());

  EXPECT_EQ(Ok(text.Generate(prompt, {}, {}, [](const tare_new_token&) { return false; })).ending, TARE_END_CALLBACK);
  const auto cancel = [&](const tare_new_token&) {
    text.Cancel();
    return true;
  };
  EXPECT_EQ(Ok(text.Generate(prompt, {}, {}, cancel)).ending, TARE_END_CANCELLED);
  text.Reset();
  EXPECT_TRUE(Fails(text.Prefill(prompt, [](uint64_t, uint64_t) { return false; }), TARE_CANCELLED, "cancelled"));
}

TEST_F(TextWrapperTest, AStateComesBackWithItsNote) {
  const tools::ScratchFolder folder = *tools::ScratchFolder::Make();
  Ok(text.Prefill(prompt));
  Ok(text.SaveState(folder / "state", std::string_view("a\0b", 3)));
  const RestoredState restored = Ok(OpenText().RestoreState(folder / "state"));
  EXPECT_EQ(restored.held_tokens, prompt.size());
  EXPECT_EQ(restored.note, std::string_view("a\0b", 3));
  EXPECT_EQ(restored.fallback_reason, "");
  EXPECT_THAT(Ok(text.RestoreState(folder / "missing")).fallback_reason, ::testing::HasSubstr("missing"));
}

TEST_F(TextWrapperTest, FailuresKeepTheirCause) {
  EXPECT_TRUE(Fails(OpenText({.context_limit = 2}).Chat({{"user", "Hello there"}}), TARE_CONTEXT_FULL, "limit"));
  Text templated = Ok(Text::Open(context, Ok(Model::Open(TARE_TESTS_DIR "/language/version2_gemma3.tare"))));
  EXPECT_TRUE(Fails(templated.Chat({{"user", "Hi", "{"}}), TARE_BAD_ARGUMENT, "JSON"));
  EXPECT_TRUE(Fails(Text().Encode("Hi"), TARE_BAD_ARGUMENT, "is null"));
  EXPECT_EQ(Text().info().vocabulary, 0);
  EXPECT_EQ(Text().stats().held_tokens, 0);
}

}  // namespace
}  // namespace tare::test
