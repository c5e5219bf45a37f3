#include "runtime/text/chat.h"

#include <array>

#include "backend/formats/flatbuffer.h"
#include "runtime/jinja/render.h"
#include "runtime/text/json_argument.h"
#include "runtime/text/unicode.h"

namespace tare::text {
namespace {

using jinja::Json;
using schema::text::ChatFormat;

// For a model that has no template, or was imported without it.
struct BuiltInTemplate {
  ChatFormat format;
  std::array<std::string_view, 4> needed_tokens;
  std::string_view source;
};

constexpr BuiltInTemplate kBuiltInTemplates[] = {
    {ChatFormat::ChatMl,
     {"<|im_start|>", "<|im_end|>"},
     R"({% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %})"
     R"({% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %})"},
    {ChatFormat::Llama3,
     {"<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"},
     R"(<|begin_of_text|>{% for m in messages %}{{ '<|start_header_id|>' + m.role + '<|end_header_id|>\n\n' }})"
     R"({{ m.content | trim(' \t\n\r\f\v') }}<|eot_id|>{% endfor %})"
     R"({% if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}{% endif %})"},
};

// transformers finds where a message ends by adding this to it.
constexpr std::string_view kContinuationTag = "CONTINUE_FINAL_MESSAGE_TAG ";

// As transformers does, it leaves out nulls, and gives a reply's reasoning under both names that templates use.
void AddFields(const Json& fields, Json& message) {
  for (const auto& [name, value] : fields.items()) {
    message[name] = value;
    if (value.is_null()) message.erase(name);
  }
  for (const char* name : {"reasoning_content", "thinking", "reasoning"}) {
    if (!message.contains(name)) continue;
    Json aliased = {{"thinking", message[name]}};
    aliased.update(message);
    aliased["reasoning_content"] = message[name];
    message = std::move(aliased);
    return;
  }
}

class ChatEncoder {
 public:
  ChatEncoder(const Tokenizer& tokenizer, const ChatOptions& options)
      : tokenizer_(tokenizer), tables_(tokenizer.tables()), options_(options) {}

  Result<std::vector<Token>> Encode(std::span<const Message> messages) && {
    if (messages.empty()) return BadArgument("a chat needs a message");
    TARE_TRY(ChooseTemplate(messages));
    for (size_t i = 0; i < messages.size(); ++i) TARE_TRY(AddMessage(messages[i]).In("message ", i));
    TARE_TRY(SetVariables());
    // Some templates build a marker from a role, as in '<|' + role + '|>'.
    const auto is_trusted = [&](const std::vector<std::string_view>& path) {
      if (path.size() == 1) return std::ranges::count(token_variables_, path[0]) != 0;
      return path.size() == 2 && path[0] == "messages" && path[1] == "role";
    };
    TARE_ASSIGN(jinja::Rendering chat, jinja::Render(source_, variables_, is_trusted).In("the chat template"));
    if (options_.end == ChatOptions::End::kContinued) TARE_TRY(CutAtTag(chat.text));
    TARE_TRY(tokenizer_.AppendChat(chat.text, chat.is_data, tokens_));
    return std::move(tokens_);
  }

 private:
  Status ChooseTemplate(std::span<const Message> messages) {
    const std::string_view for_tools = options_.tools.empty() ? "" : TextOf(tables_.tool_template());
    source_ = for_tools.empty() ? TextOf(tables_.chat_template()) : for_tools;
    if (!source_.empty()) return {};

    const auto* built_in = std::ranges::find(kBuiltInTemplates, tables_.chat_format(), &BuiltInTemplate::format);
    const auto is_plain = [](const Message& message) { return message.fields.empty(); };
    if (built_in == std::end(kBuiltInTemplates) || !options_.tools.empty() || !options_.variables.empty() ||
        !std::ranges::all_of(messages, is_plain)) {
      return Unsupported("the model has no chat template; if its source has one, import it again");
    }
    for (const std::string_view token : built_in->needed_tokens) {
      if (token.empty() || tokenizer_.FindAdded(token)) continue;
      return Unsupported("the model's chat format needs the token ", token, ", which it lacks");
    }
    source_ = built_in->source;
    if (built_in->format == ChatFormat::ChatMl && tables_.start_token() >= 0) tokens_ = {tables_.start_token()};
    const std::string_view system_prompt = TextOf(tables_.system_prompt());
    return system_prompt.empty() || messages[0].role == "system" ? Status() : AddMessage({"system", system_prompt});
  }

  // A template may skip a misspelt role, and say nothing.
  bool IsKnownRole(std::string_view role) const {
    constexpr std::string_view kRoles[] = {"system", "developer", "user", "assistant", "tool", "function", "ipython"};
    const auto is_quoted = [&](char quote) { return source_.find(quote + std::string(role) + quote) != source_.npos; };
    const bool is_word = !role.empty() && role.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == role.npos;
    return std::ranges::count(kRoles, role) != 0 || (is_word && (is_quoted('\'') || is_quoted('"')));
  }

  Status AddMessage(const Message& message) {
    if (!IsKnownRole(message.role)) {
      return BadArgument("the role is '", message.role,
                         "', but must be system, user, assistant, tool or one that the chat template names");
    }
    Json entry = {{"role", message.role}, {"content", message.content}};
    if (!message.fields.empty()) {
      TARE_ASSIGN(const Json fields, ParseJsonArgument(message.fields, Json::value_t::object).In("its fields"));
      if (fields.contains("role")) return BadArgument("its fields may not set the role");
      AddFields(fields, entry);
    }
    messages_.push_back(std::move(entry));
    return {};
  }

  Status SetVariables() {
    if (options_.end == ChatOptions::End::kContinued) {
      Json& content = messages_.back()["content"];
      if (!content.is_string()) return BadArgument("only a message whose content is text can be continued");
      content.get_ref<std::string&>() += kContinuationTag;
    }
    variables_ = {{"documents", nullptr}};
    if (!options_.variables.empty()) {
      TARE_ASSIGN(const Json given, ParseJsonArgument(options_.variables, Json::value_t::object).In("the variables"));
      variables_.update(given);
    }
    for (const char* reserved : {"messages", "tools", "add_generation_prompt"}) {
      if (variables_.contains(reserved)) return BadArgument("the variables may not set '", reserved, "'");
    }
    variables_["messages"] = std::move(messages_);
    variables_["add_generation_prompt"] = options_.end == ChatOptions::End::kNewReply;
    variables_["tools"] = nullptr;
    if (!options_.tools.empty()) {
      TARE_ASSIGN(variables_["tools"], ParseJsonArgument(options_.tools, Json::value_t::array).In("the tools"));
    }
    for (const schema::text::NamedToken* token : OrEmpty(tables_.named_tokens())) {
      const std::string_view name = TextOf(token->name());
      if (variables_.emplace(std::string(name), TextOf(token->spelling())).second) token_variables_.push_back(name);
    }
    return {};
  }

  static Status CutAtTag(std::string& text) {
    const size_t at = text.rfind(kContinuationTag.substr(0, kContinuationTag.size() - 1));
    if (at == std::string::npos)
      return BadArgument("the chat template drops the last message, so it cannot be continued");
    const bool was_trimmed = text.compare(at, kContinuationTag.size(), kContinuationTag) != 0;
    text.resize(at);
    if (was_trimmed) text.resize(at - TrailingSpaceBytes(text));
    return {};
  }

  const Tokenizer& tokenizer_;
  const schema::text::Tokenizer& tables_;
  const ChatOptions& options_;
  std::string_view source_;
  Json messages_ = Json::array(), variables_;
  std::vector<std::string_view> token_variables_;
  std::vector<Token> tokens_;
};

}  // namespace

Result<std::vector<Token>> EncodeChat(const Tokenizer& tokenizer, std::span<const Message> messages,
                                      const ChatOptions& options) {
  return ChatEncoder(tokenizer, options).Encode(messages);
}

Result<FittedChat> EncodeChatWithin(size_t max_tokens, const Tokenizer& tokenizer, std::span<const Message> messages,
                                    const ChatOptions& options) {
  std::vector<size_t> turns;  // where each begins
  for (size_t i = 0; i < messages.size(); ++i) {
    if (messages[i].role == "user") turns.push_back(i);
  }
  if (turns.empty()) turns.push_back(0);
  const auto from_turn = [&](size_t turn) -> Result<FittedChat> {
    std::vector<Message> kept(messages.begin(), messages.end());
    kept.erase(kept.begin() + static_cast<ptrdiff_t>(turns[0]), kept.begin() + static_cast<ptrdiff_t>(turns[turn]));
    TARE_ASSIGN(std::vector<Token> tokens, EncodeChat(tokenizer, kept, options));
    return FittedChat{std::move(tokens), turns[turn] - turns[0]};
  };
  TARE_ASSIGN(FittedChat whole, from_turn(0));
  if (whole.tokens.size() <= max_tokens || turns.size() == 1) return whole;

  // Binary search for the earliest turn from which the chat fits. The last turn is kept even if it does not.
  size_t too_long = 0, fits = turns.size() - 1;
  std::optional<FittedChat> best;
  while (too_long + 1 < fits) {
    const size_t middle = (too_long + fits) / 2;
    TARE_ASSIGN(FittedChat tried, from_turn(middle));
    if (tried.tokens.size() <= max_tokens) {
      fits = middle;
      best = std::move(tried);
    } else {
      too_long = middle;
    }
  }
  if (best) return *std::move(best);
  return from_turn(fits);
}

}  // namespace tare::text
