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

double PrefillPerSecond(tare_tokens prompt, const tare_generation& reply) {
  return PerSecond(prompt.count - reply.reused_tokens, static_cast<double>(reply.prompt_nanoseconds) / 1e6);
}

double DecodePerSecond(const tare_generation& reply) {
  return PerSecond(reply.decode_steps, static_cast<double>(reply.decode_nanoseconds) / 1e6);
}

bool WriteOut(tare_string piece) {
  return std::fwrite(piece.data, 1, piece.size, stdout) == piece.size && std::fflush(stdout) == 0;
}

// What the callbacks of one generation share.
struct Listener {
  static bool OnText(void* /*user*/, tare_string piece) { return WriteOut(piece); }

  static bool OnProgress(void* user, uint64_t done, uint64_t total) {
    std::optional<ProgressLine>& line = static_cast<Listener*>(user)->progress;
    if (done == 0 && total > kLongPromptTokens) line.emplace("reading the prompt");
    if (done == total) line.reset();
    if (line) line->Show(done, total);
    return true;
  }

  static bool OnToken(void* user, const tare_new_token* token) {
    Json top = Json::array();
    for (const auto& [id, log_probability] : std::span(token->top, token->top_count))
      top.push_back({{"token", id}, {"logprob", log_probability}});
    static_cast<Listener*>(user)->log_probabilities.push_back(
        {{"token", token->id}, {"logprob", token->log_probability}, {"top", top}});
    return true;
  }

  std::optional<ProgressLine> progress;
  Json log_probabilities = Json::array();
};

}  // namespace

Result<Replier> Replier::Open(const ModelFlags& flags, const LoadFlags& load, const ReplyFlags& reply) {
  if (reply.top_log_probabilities && !load.json) return BadArgument("--logprobs needs --json");
  const bool truncates = reply.top_k != 0 || reply.top_p != 1 || reply.min_p != 0;
  if (truncates && reply.temperature == 0)
    std::fputs("tare: warning: --top-k, --top-p and --min-p do nothing without a --temperature\n", stderr);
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
  const auto compile = flags_.json_schema ? tare_grammar_from_json_schema : tare_grammar_from_gbnf;
  tare_grammar* grammar = nullptr;
  TARE_TRY(Checked(compile(model_.get(), StringOf(source), &grammar)).In(*path));
  grammar_.reset(grammar);
  return {};
}

std::string Replier::RestoreState() const {
  std::error_code ignored;
  if (!flags_.state || !std::filesystem::exists(*flags_.state, ignored)) return {};
  const tare_restored_state* restored = nullptr;
  const bool has_result = tare_text_restore_state(model_.get(), flags_.state->c_str(), &restored) == TARE_OK;
  if (const char* reason = has_result ? restored->fallback_reason : tare_last_error())
    std::fprintf(stderr, "tare: warning: the state is computed again: %s\n", reason);
  return has_result ? std::string(ViewOf({static_cast<const char*>(restored->note.data), restored->note.size})) : "";
}

Status Replier::SaveState(std::string_view note) const {
  if (!flags_.state) return {};
  const Status saved = Checked(tare_text_save_state(model_.get(), flags_.state->c_str(), {note.data(), note.size()}));
  // Some other file has that name, and the reply stands without it.
  if (saved.code() != Code::kBadArgument) return saved.In("cannot save the state");
  std::fprintf(stderr, "tare: warning: %s\n", saved.message().c_str());
  return {};
}

Result<const tare_chat*> Replier::EncodeChat(const Json& messages, tare_chat_end end, size_t reply_room) const {
  std::vector<tare_message> listed;
  std::vector<std::string> fields;
  if (flags_.system) listed.push_back({"system", StringOf(*flags_.system)});
  for (const Json& message : messages) {
    if (!message.contains("role") || !message["role"].is_string()) return BadArgument("a message has no role");
    const bool has_text = message.contains("content") && message["content"].is_string();
    listed.push_back({message["role"].get_ref<const std::string&>().c_str(),
                      has_text ? StringOf(message["content"].get_ref<const std::string&>()) : tare_string{}});
    Json others = message;
    others.erase("role");
    if (has_text) others.erase("content");
    fields.resize(listed.size());
    if (!others.empty()) fields.back() = others.dump();
  }
  std::vector<tare_string> field_strings(listed.size());
  std::ranges::transform(fields, field_strings.begin(), StringOf);
  const tare_chat_options options{sizeof(options), StringOf(tools_), StringOf(variables_), field_strings.data(), end,
                                  reply_room};
  const tare_chat* chat = nullptr;
  TARE_TRY(Checked(tare_text_encode_chat_with_options(model_.get(), listed.data(), listed.size(), &options, &chat)));
  return chat;
}

Result<const tare_generation*> Replier::Reply(tare_tokens prompt) const {
  std::vector<tare_string> stops(flags_.stop_strings.size());
  std::ranges::transform(flags_.stop_strings, stops.begin(), StringOf);
  const bool streams = !prints_json_ && grammar_ == nullptr, scores = flags_.top_log_probabilities.has_value();
  Listener listener;
  const tare_generate_options options{
      .struct_size = sizeof(options),
      .max_tokens = flags_.max_tokens,
      .temperature = flags_.temperature,
      .seed = flags_.seed.value_or(0),
      .on_text = streams ? Listener::OnText : nullptr,
      .user = &listener,
      .top_k = flags_.top_k,
      .top_p = flags_.top_p,
      .min_p = flags_.min_p,
      .repeat_penalty = flags_.repeat_penalty,
      .repeat_window = flags_.repeat_window,
      .stop_strings = stops.data(),
      .stop_string_count = stops.size(),
      .grammar = grammar_.get(),
      .on_token = scores ? Listener::OnToken : nullptr,
      .top_log_probabilities = flags_.top_log_probabilities.value_or(0),
      .on_prompt_progress = isatty(STDERR_FILENO) != 0 ? Listener::OnProgress : nullptr,
      .flags = (flags_.seed ? 0 : TARE_GENERATE_RANDOM_SEED) | (scores ? TARE_GENERATE_LOG_PROBABILITIES : 0)};
  const tare_generation* reply = nullptr;
  TARE_TRY(Checked(tare_text_generate(model_.get(), prompt, &options, &reply)));
  if (prints_json_) {
    Json report = {{"text", ViewOf(reply->text)},
                   {"prompt_tokens", std::vector(prompt.ids, prompt.ids + prompt.count)},
                   {"tokens", std::vector(reply->tokens.ids, reply->tokens.ids + reply->tokens.count)},
                   {"ending", kEndings[reply->ending]},
                   {"reused_tokens", reply->reused_tokens},
                   {"seed", reply->seed},
                   {"state_bytes", tare_text_get_stats(model_.get())->state_bytes},
                   {"prefill_tokens_per_s", PrefillPerSecond(prompt, *reply)},
                   {"decode_tokens_per_s", DecodePerSecond(*reply)}};
    if (scores) report["logprobs"] = std::move(listener.log_probabilities);
    model_.loaded().PrintJsonWith(std::move(report));
    std::fflush(stdout);
  } else if (!reply->is_cut_short) {
    const bool written =
        reply->ending != TARE_END_CALLBACK && (streams || WriteOut(reply->text)) && WriteOut({"\n", 1});
    if (!written) return IoError("cannot write to standard output");
  }
  return reply;
}

Status Replier::CheckWhole(const tare_generation& reply) {
  if (!reply.is_cut_short) return {};
  return Unsupported("the reply was cut short (", kEndings[reply.ending], ") after ", reply.tokens.count,
                     " tokens, so it is incomplete: ", ViewOf(reply.text));
}

std::string Replier::Describe(tare_tokens prompt, const tare_generation& reply) {
  return Concat(prompt.count, " in", reply.reused_tokens != 0 ? Concat(" (", reply.reused_tokens, " reused)") : "",
                " at ", std::llround(PrefillPerSecond(prompt, reply)), "/s, ", reply.tokens.count, " out at ",
                std::llround(DecodePerSecond(reply)), "/s; ", kEndings[reply.ending]);
}

}  // namespace tare::tools
