#include "tools/cli/replier.h"

#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "tools/cli/progress_line.h"

namespace tare::tools {
namespace {

constexpr std::array kEndings = {"stop token",  "max tokens", "context full",  "output closed",
                                 "stop string", "cancelled",  "end of grammar"};  // by tare_ending
// A shorter prompt is over before its progress could be read.
constexpr uint64_t kLongPromptTokens = 256;

// A value that is no JSON is a string.
Result<std::string> ReadVariables(const std::vector<std::string>& assignments) {
  Json variables = Json::object();
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == 0 || equals == std::string::npos)
      return BadArgument("--template-var '", assignment, "' is not NAME=VALUE");
    const std::string value = assignment.substr(equals + 1);
    variables[assignment.substr(0, equals)] = Json::accept(value) ? Json::parse(value) : Json(value);
  }
  return assignments.empty() ? std::string() : variables.dump();
}

double PrefillPerSecond(size_t prompt_tokens, const Generation& reply) {
  return PerSecond(prompt_tokens - reply.reused_tokens, static_cast<double>(reply.prompt_nanoseconds) / 1e6);
}

double DecodePerSecond(const Generation& reply) {
  return PerSecond(reply.decode_steps, static_cast<double>(reply.decode_nanoseconds) / 1e6);
}

bool WriteOut(std::string_view piece) {
  return std::fwrite(piece.data(), 1, piece.size(), stdout) == piece.size() && std::fflush(stdout) == 0;
}

Json TokenToJson(const tare_new_token& token) {
  Json top = Json::array();
  for (const auto& [id, log_probability] : std::span(token.top, token.top_count))
    top.push_back({{"token", id}, {"logprob", log_probability}});
  return {{"token", token.id}, {"logprob", token.log_probability}, {"top", top}};
}

void WarnOfIdleSamplingFlags(const ReplyFlags& flags) {
  if (flags.repeat_window != 0 && flags.repeat_penalty == 1)
    Warn("--repeat-window does nothing without a --repeat-penalty");
  if (flags.temperature != 0) return;
  if (flags.top_k != 0 || flags.top_p != 1 || flags.min_p != 0)
    Warn("--top-k, --top-p and --min-p do nothing without a --temperature");
  if (flags.seed || flags.random_seed) Warn("--seed does nothing without a --temperature");
}

}  // namespace

Result<Replier> Replier::Open(const ModelFlags& flags, const LoadFlags& load, const ReplyFlags& reply) {
  if (reply.top_log_probabilities && !load.json) return BadArgument("--logprobs needs --json");
  WarnOfIdleSamplingFlags(reply);
  Replier replier(reply, load.json);
  TARE_ASSIGN(replier.model_, LanguageModel::Open(flags, load, reply.context_limit));
  TARE_TRY(replier.ReadFiles());
  return replier;
}

Status Replier::ReadFiles() {
  TARE_ASSIGN(variables_, ReadVariables(flags_.template_variables));
  if (flags_.tools) {
    TARE_ASSIGN(tools_, ReadTextFile(*flags_.tools));
    if (tools_.empty()) return BadArgument(*flags_.tools, " is empty");
  }
  const std::optional<std::string>& path = flags_.json_schema ? flags_.json_schema : flags_.grammar;
  if (!path) return {};
  TARE_ASSIGN(const std::string source, ReadTextFile(*path));
  const auto compile = flags_.json_schema ? &Text::CompileJsonSchema : &Text::CompileGbnf;
  TARE_ASSIGN(grammar_, Checked((model_.text.*compile)(source)).In(*path));
  return {};
}

std::string Replier::RestoreState() {
  std::error_code ignored;
  if (!flags_.state || !std::filesystem::exists(*flags_.state, ignored)) return {};
  const Expected<RestoredState> restored = model_.text.RestoreState(*flags_.state);
  const std::string& reason = restored ? restored->fallback_reason : restored.error().message;
  if (!reason.empty()) Warn("the state is computed again: ", reason);
  return restored->note;
}

Status Replier::SaveState(std::string_view note) {
  if (!flags_.state) return {};
  const Status saved = Checked(model_.text.SaveState(*flags_.state, note));
  // Some other file has that name, and the reply stands without it.
  if (saved.code() != Code::kBadArgument) return saved.In("cannot save the state");
  Warn(saved.message());
  return {};
}

Result<EncodedChat> Replier::EncodeChat(const Json& messages, tare_chat_end end, size_t reply_room) {
  std::vector<Message> listed;
  if (flags_.system) listed.push_back({"system", *flags_.system});
  for (const Json& message : messages) {
    if (!message.contains("role") || !message["role"].is_string()) return BadArgument("a message has no role");
    const bool has_text = message.contains("content") && message["content"].is_string();
    Json others = message;
    others.erase("role");
    if (has_text) others.erase("content");
    listed.push_back(
        {message["role"], has_text ? message["content"].get<std::string>() : "", others.empty() ? "" : others.dump()});
  }
  return Checked(model_.text.EncodeChat(
      listed, {.tools = String(tools_), .variables = String(variables_), .end = end, .reply_room = reply_room}));
}

Result<Generation> Replier::Reply(const std::vector<int32_t>& prompt) {
  std::vector<tare_string> stops(flags_.stop_strings.size());
  std::ranges::transform(flags_.stop_strings, stops.begin(), String);
  const bool streams = !prints_json_ && grammar_.get() == nullptr, scores = flags_.top_log_probabilities.has_value();
  const tare_generate_options options{
      .max_tokens = flags_.max_tokens,
      .temperature = flags_.temperature,
      .seed = flags_.seed.value_or(0),
      .top_k = flags_.top_k,
      .top_p = flags_.top_p,
      .min_p = flags_.min_p,
      .repeat_penalty = flags_.repeat_penalty,
      .repeat_window = flags_.repeat_window,
      .stop_strings = stops.data(),
      .stop_string_count = stops.size(),
      .grammar = grammar_.get(),
      .top_log_probabilities = flags_.top_log_probabilities.value_or(0),
      .flags = (flags_.random_seed ? TARE_GENERATE_RANDOM_SEED : 0) | (scores ? TARE_GENERATE_LOG_PROBABILITIES : 0)};
  Json log_probabilities = Json::array();
  const auto score = [&](const tare_new_token& token) {
    log_probabilities.push_back(TokenToJson(token));
    return true;
  };
  std::optional<ProgressLine> line;
  const auto show_progress = [&](uint64_t done, uint64_t total) {
    if (done == 0 && total > kLongPromptTokens) line.emplace("reading the prompt");
    if (done == total) line.reset();
    if (line) line->Show(done, total);
    return true;
  };
  TARE_ASSIGN(Generation reply,
              Checked(model_.text.Generate(prompt, options, streams ? WriteOut : Text::OnText(),
                                           scores ? score : Text::OnToken(),
                                           isatty(STDERR_FILENO) != 0 ? show_progress : Text::OnProgress())));
  if (prints_json_) {
    PrintReport(prompt, reply, std::move(log_probabilities));
  } else if (!reply.is_cut_short) {
    const bool written = reply.ending != TARE_END_CALLBACK && (streams || WriteOut(reply.text)) && WriteOut("\n");
    if (!written) return IoError("cannot write to standard output");
  }
  return reply;
}

void Replier::PrintReport(const std::vector<int32_t>& prompt, const Generation& reply, Json log_probabilities) const {
  Json report = {{"text", reply.text},
                 {"prompt_tokens", prompt},
                 {"tokens", reply.tokens},
                 {"ending", kEndings[reply.ending]},
                 {"reused_tokens", reply.reused_tokens},
                 {"seed", reply.seed},
                 {"state_bytes", model_.text.stats().state_bytes},
                 {"prefill_tokens_per_s", PrefillPerSecond(prompt.size(), reply)},
                 {"decode_tokens_per_s", DecodePerSecond(reply)}};
  if (flags_.top_log_probabilities) report["logprobs"] = std::move(log_probabilities);
  model_.loaded.PrintJsonWith(std::move(report));
  std::fflush(stdout);
}

Status Replier::CheckWhole(const Generation& reply) {
  if (!reply.is_cut_short) return {};
  return Unsupported("the reply was cut short (", kEndings[reply.ending], ") after ", reply.tokens.size(),
                     " tokens, so it is incomplete: ", reply.text);
}

std::string Replier::Describe(size_t prompt_tokens, const Generation& reply) {
  return Concat(prompt_tokens, " in", reply.reused_tokens != 0 ? Concat(" (", reply.reused_tokens, " reused)") : "",
                " at ", std::llround(PrefillPerSecond(prompt_tokens, reply)), "/s, ", reply.tokens.size(), " out at ",
                std::llround(DecodePerSecond(reply)), "/s; ", kEndings[reply.ending]);
}

}  // namespace tare::tools
