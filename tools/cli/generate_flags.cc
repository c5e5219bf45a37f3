#include "tools/cli/generate_flags.h"

#include <unistd.h>

namespace tare::tools {
namespace {

CLI::Validator AtLeast(int least) { return CLI::Range(least, INT32_MAX).description(""); }
CLI::Validator Between(double least, double most) { return CLI::Range(least, most).description(""); }

void AddSamplingFlags(CLI::App& command, ReplyFlags& flags) {
  constexpr double kLeast = 1e-9;  // in the C API, 0 turns each off
  command.add_option("--temperature", flags.temperature, "0 always takes the likeliest token")
      ->check(Between(0, 1000))
      ->capture_default_str();
  command.add_option("--top-k", flags.top_k, "Draw from this many of the likeliest tokens; 0 is all")
      ->check(AtLeast(0));
  command
      .add_option_function<double>(
          "--top-p", [&flags, kLeast](double share) { flags.top_p = std::max(share, kLeast); },
          "Draw from the fewest tokens that hold this probability")
      ->check(Between(0, 1));
  command.add_option("--min-p", flags.min_p, "Draw from tokens at least this share as likely as the likeliest")
      ->check(Between(0, 1));
  command
      .add_option("--repeat-penalty", flags.repeat_penalty, "Over 1, makes a token that has come before less likely")
      ->check(Between(kLeast, 1000));
  command.add_option("--repeat-window", flags.repeat_window, "How many tokens back that looks; 0 is all")
      ->check(AtLeast(0));
  command
      .add_option_function<std::string>(
          "--seed",
          [&flags](const std::string& seed) {
            flags.random_seed = seed == "random";
            if (!flags.random_seed && !CLI::detail::lexical_cast(seed, flags.seed.emplace()))
              throw CLI::ValidationError("--seed", "must be a whole number, or 'random'");
          },
          "Of the sampling: a number, or 'random'. Default: 0")
      ->type_name("SEED");
}

// Gives the flags that go into the chat template.
std::vector<CLI::Option*> AddReplyFlags(CLI::App& command, ReplyFlags& flags, size_t default_max_tokens) {
  flags.max_tokens = default_max_tokens;
  command.add_option("--max-tokens", flags.max_tokens, "Stop after this many; 0 for no limit")
      ->check(AtLeast(0))
      ->capture_default_str();
  command.add_option("--stop-strings,--stop", flags.stop_strings, "Stop before this text. May be repeated")
      ->allow_extra_args(false);
  AddSamplingFlags(command, flags);
  auto* schema =
      command.add_option("--json-schema", flags.json_schema, "Reply with JSON that is valid under this schema")
          ->type_name("FILE");
  command.add_option("--grammar", flags.grammar, "Reply in this GBNF grammar")->type_name("FILE")->excludes(schema);
  command
      .add_option("--top-log-probabilities,--logprobs", flags.top_log_probabilities,
                  "With --json, each token's log-probability and this many of the best")
      ->check(AtLeast(0));
  command
      .add_option("--context-limit,--context", flags.context_limit,
                  "In tokens, if lower than the model's; 0 for the model's")
      ->check(AtLeast(0));
  command.add_option("--state", flags.state, "Restore the conversation from here if it exists, and save it afterwards")
      ->type_name("FILE");
  return {command.add_option("--system", flags.system, "The system message of the chat"),
          command.add_option("--tools", flags.tools, "A JSON array of tool definitions")->type_name("FILE"),
          command
              .add_option("--template-var", flags.template_variables,
                          "For the chat template, such as enable_thinking=false")
              ->type_name("NAME=VALUE")
              ->allow_extra_args(false)};
}

}  // namespace

void AddGenerateFlags(CLI::App& command, GenerateFlags& flags) {
  auto* prompt =
      command.add_option("--prompt", flags.prompt, "The text to continue, or with --chat the user's message");
  auto* file =
      command.add_option("--prompt-file", flags.prompt_file, "Or a file that holds it. Default: standard input")
          ->type_name("FILE")
          ->excludes(prompt);
  auto* chat = command.add_flag("--chat", flags.chat, "Put the prompt through the model's chat template");
  auto* messages = command.add_option("--messages", flags.messages, "Or a whole chat: a JSON array of messages")
                       ->type_name("FILE")
                       ->needs(chat)
                       ->excludes(prompt, file);
  command.add_option("--reply-start", flags.reply_start, "Begin the reply with this text")->needs(chat);
  for (CLI::Option* option : AddReplyFlags(command, flags.reply, /*default_max_tokens=*/256)) option->needs(chat);
  command.parse_complete_callback([=] {
    if (prompt->empty() && file->empty() && messages->empty() && isatty(STDIN_FILENO) != 0)
      throw CLI::RequiredError("--prompt, --prompt-file or a prompt on standard input");
  });
}

void AddChatFlags(CLI::App& command, ReplyFlags& flags) { AddReplyFlags(command, flags, /*default_max_tokens=*/1024); }

}  // namespace tare::tools
