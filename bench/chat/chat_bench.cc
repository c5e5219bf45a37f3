// What sampling, a JSON schema and a saved state cost or save, each as a ratio to going without. Run it with
// scripts/bench-chat.

#include <cstdio>
#include <functional>
#include <stdexcept>

#include "runtime/text/sampler.h"
#include "tare/tare.hpp"
#include "tare/text.h"
#include "tools/measure/measure.h"
#include "tools/tensors/files.h"

namespace tare::tools {
namespace {

constexpr size_t kRounds = 5, kSystemTokens = 2000;
constexpr std::string_view kRequest =
    "Describe three cities in JSON, with the name, country, population and a famous sight of each.";
constexpr std::string_view kSchema = R"({"type": "array", "minItems": 3, "maxItems": 3, "items": {
  "properties": {"name": {"type": "string"}, "country": {"type": "string"}, "population": {"type": "integer"},
                 "sight": {"type": "string"}},
  "required": ["name", "country", "population", "sight"]}})";

void Check(tare_status status) {
  if (status != TARE_OK) throw std::runtime_error(tare_last_error());
}

tare_string StringOf(std::string_view text) { return {text.data(), text.size()}; }

using OwnedText = std::unique_ptr<tare_text, decltype(&tare_text_close)>;

OwnedText Open(const char* path) {
  const auto context = Context::Create();
  const auto model = Model::Open(path);
  if (!context || !model) throw std::runtime_error(tare_last_error());
  tare_text* text = nullptr;
  Check(tare_text_open(context->get(), model->get(), nullptr, &text));
  return {text, tare_text_close};
}

std::vector<int32_t> Request(tare_text* text) {
  const tare_message message = {"user", StringOf(kRequest)};
  tare_tokens tokens{};
  Check(tare_text_encode_chat(text, &message, 1, &tokens));
  return {tokens.ids, tokens.ids + tokens.count};
}

const tare_generation& Generate(tare_text* text, const std::vector<int32_t>& prompt, tare_generate_options options) {
  options.struct_size = sizeof(options);
  const tare_generation* reply = nullptr;
  Check(tare_text_generate(text, {prompt.data(), prompt.size()}, &options, &reply));
  return *reply;
}

// Each takes turns with the other, and gives its own time.
void PrintRatio(const char* name, const std::function<double()>& without, const std::function<double()>& with) {
  std::vector<double> before, after, ratios;
  while (ratios.size() < kRounds) {
    before.push_back(without());
    after.push_back(with());
    ratios.push_back(after.back() / before.back());
  }
  std::printf("| %s | %.2f | %.2f | **%.3f** |\n", name, Percentile(before, 0.5), Percentile(after, 0.5),
              Percentile(ratios, 0.5));
}

// Of a token, the time that is not the model's run, over the time that is.
void BenchSampling(const char* path) {
  const OwnedText text = Open(path);
  const tare_token_callback ignore = [](void*, const tare_new_token*) { return true; };
  const std::pair<const char*, tare_generate_options> settings[] = {
      {"Greedy", {}},
      {"Temperature alone", {.temperature = 0.8}},
      {"Top-p alone", {.temperature = 0.8, .top_p = 0.95}},
      {"Top-k, top-p, min-p and a penalty",
       {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05, .repeat_penalty = 1.1}},
      {"Greedy, with 5 log-probabilities", {.on_token = ignore, .top_log_probabilities = 5}}};
  for (const auto& [name, options] : settings) {
    std::vector<int32_t> sequence = Request(text.get());
    text::Sampler sampler(options, 0);
    text::LogitRow row;
    double running = 0, sampling = 0;
    constexpr size_t kTokens = 100;
    for (size_t step = 0; step <= kTokens; ++step) {
      const float* logits = nullptr;
      const Stopwatch run;
      Check(tare_text_logits(text.get(), {sequence.data(), sequence.size()}, 1, &logits));
      if (step != 0) running += run.ms();
      const Stopwatch draw;
      // As generation does, it writes over the handle's logits.
      const std::span given(const_cast<float*>(logits), tare_text_describe(text.get())->vocabulary);
      sampler.Penalize(sequence, given);
      (void)row.Read(given);
      sequence.push_back(sampler.Draw(row));
      if (!row.Top(options.top_log_probabilities).empty()) row.ComputeMass(1, row.greatest() - 1e30F);
      if (step != 0) sampling += draw.ms();
    }
    std::printf("| %s, ms for a token | %.2f | %.2f | **%.3f** |\n", name, running / kTokens,
                (running + sampling) / kTokens, 1 + sampling / running);
  }
}

// A new launch each time, so that nothing of the grammar is left from the last.
void BenchSchema(const char* path) {
  size_t tokens = 0;
  const auto reply = [&](bool has_schema, bool counts_compiling) {
    const OwnedText text = Open(path);
    const std::vector<int32_t> prompt = Request(text.get());
    Check(tare_text_prefill(text.get(), {prompt.data(), prompt.size()}, nullptr, nullptr));
    const Stopwatch compiling;
    tare_grammar* grammar = nullptr;
    if (has_schema) Check(tare_grammar_from_json_schema(text.get(), StringOf(kSchema), &grammar));
    const Stopwatch replying;
    const size_t count =
        Generate(text.get(), prompt, {.max_tokens = has_schema ? 200 : tokens, .grammar = grammar}).tokens.count;
    const double ms = counts_compiling ? compiling.ms() : replying.ms();
    tare_grammar_close(grammar);
    if (has_schema) tokens = count;
    return ms / static_cast<double>(std::max<size_t>(count, 1));
  };
  reply(true, false);
  PrintRatio(
      "A JSON schema, ms for a token", [&] { return reply(false, false); }, [&] { return reply(true, false); });
  PrintRatio(
      "The same with its compiling", [&] { return reply(false, true); }, [&] { return reply(true, true); });
}

// From opening the model to the first token, and the saving after it.
void BenchState(const char* path) {
  const ScratchFolder folder = *ScratchFolder::Make();
  const std::string state = folder / "state";
  int32_t first_token = -1;
  const auto launch = [&](bool keeps_state) {
    const Stopwatch stopwatch;
    const OwnedText text = Open(path);
    std::vector<int32_t> prompt(kSystemTokens);
    for (size_t i = 0; i < prompt.size(); ++i) prompt[i] = static_cast<int32_t>(300 + 7919 * i % 4000);
    for (const int32_t token : Request(text.get())) prompt.push_back(token);
    if (keeps_state) Check(tare_text_restore_state(text.get(), state.c_str(), nullptr));
    const tare_generation& reply = Generate(text.get(), prompt, {.max_tokens = 1});
    const int32_t token = reply.tokens.count != 0 ? reply.tokens.ids[0] : reply.stop_token;
    if (first_token >= 0 && token != first_token) throw std::runtime_error("a restored launch gave another token");
    first_token = token;
    // Leaves the request to be run again, as a new one would be.
    Check(tare_text_prefill(text.get(), {prompt.data(), kSystemTokens}, nullptr, nullptr));
    if (keeps_state) Check(tare_text_save_state(text.get(), state.c_str(), {}));
    return stopwatch.ms();
  };
  launch(true);
  PrintRatio(
      "A saved state of 2,000 tokens, ms for a launch", [&] { return launch(false); }, [&] { return launch(true); });
}

}  // namespace
}  // namespace tare::tools

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: chat_bench MODEL.tare\n", stderr);
    return 2;
  }
  try {
    std::printf("%s\n\n| Measure | Without | With | Ratio |\n| --- | --- | --- | --- |\n",
                tare::tools::CpuName().c_str());
    tare::tools::BenchSampling(argv[1]);
    tare::tools::BenchSchema(argv[1]);
    tare::tools::BenchState(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
