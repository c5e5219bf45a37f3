// A tool call from request to reply: the model asks for a function, the app runs it, and the model answers.
//
//   call_a_tool MODEL.tare QUESTION
//
// The model's chat template must take tools, as Qwen's, SmolLM3's and Llama 3's do. A schema guarantees that the call
// can be parsed.

#include <cstdio>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <tare/text.hpp>

namespace {

using Json = nlohmann::ordered_json;

constexpr char kTool[] = R"({
  "name": "get_temperature",
  "description": "Gives the temperature in a city, in degrees Celsius",
  "parameters": {"type": "object", "properties": {"city": {"type": "string", "maxLength": 30}}, "required": ["city"]}
})";

// A real app would ask a weather service.
Json GetTemperature(const Json& arguments) { return {{"city", arguments["city"]}, {"celsius", 21}}; }

template <typename T>
T ValueOf(tare::Expected<T> outcome) {
  if (!outcome) throw std::runtime_error(outcome.error().message);
  return *std::move(outcome);
}

std::string Reply(tare::Text& text, const std::vector<tare::Message>& messages, const tare_grammar* grammar) {
  const std::string tools = Json::array({{{"type", "function"}, {"function", Json::parse(kTool)}}}).dump();
  const tare::EncodedChat chat = ValueOf(text.EncodeChat(
      messages, {.tools = tare::String(tools), .variables = tare::String(R"({"enable_thinking": false})")}));
  const tare::Generation reply = ValueOf(text.Generate(chat.tokens, {.max_tokens = 200, .grammar = grammar}));
  if (reply.is_cut_short) throw std::runtime_error("the call was cut short");
  return reply.text;
}

void Answer(tare::Text& text, const std::string& question) {
  const Json tool = Json::parse(kTool);
  const Json schema = {{"properties", {{"name", {{"const", tool["name"]}}}, {"arguments", tool["parameters"]}}},
                       {"required", Json::array({"name", "arguments"})}};
  const tare::Grammar grammar = ValueOf(text.CompileJsonSchema(schema.dump()));

  std::vector<tare::Message> messages = {{"user", question}};
  const Json call = Json::parse(Reply(text, messages, grammar.get()));
  const std::string result = GetTemperature(call["arguments"]).dump();
  std::printf("call: %s\nresult: %s\n", call.dump().c_str(), result.c_str());

  const Json fields = {{"tool_calls", Json::array({{{"type", "function"}, {"function", call}}})}};
  messages.push_back({"assistant", "", fields.dump()});
  messages.push_back({"tool", result});
  std::printf("answer: %s\n", Reply(text, messages, /*grammar=*/nullptr).c_str());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: call_a_tool MODEL.tare QUESTION\n", stderr);
    return 2;
  }
  try {
    tare::Context context = ValueOf(tare::Context::Create());
    tare::Text text = ValueOf(tare::Text::Open(context, ValueOf(tare::Model::Open(argv[1]))));
    Answer(text, argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
