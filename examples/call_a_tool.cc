// A tool call from request to reply: the model asks for a function, the app runs it, and the model answers.
//
//   call_a_tool MODEL.tare QUESTION
//
// The model's chat template must take tools, as Qwen's, SmolLM3's and Llama 3's do. A schema guarantees that the call
// can be parsed.

#include <tare/text.h>

#include <cstdio>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <tare/tare.hpp>
#include <vector>

namespace {

using Json = nlohmann::ordered_json;

constexpr char kTool[] = R"({
  "name": "get_temperature",
  "description": "Gives the temperature in a city, in degrees Celsius",
  "parameters": {"type": "object", "properties": {"city": {"type": "string", "maxLength": 30}}, "required": ["city"]}
})";

// A real app would ask a weather service.
Json GetTemperature(const Json& arguments) { return {{"city", arguments["city"]}, {"celsius", 21}}; }

void Check(tare_status status) {
  if (status != TARE_OK) throw std::runtime_error(tare_last_error());
}

tare_string String(const std::string& text) { return {text.data(), text.size()}; }

class Assistant {
 public:
  explicit Assistant(const char* path) {
    const auto context = tare::Context::Create();
    const auto model = tare::Model::Open(path);
    if (!context || !model) throw std::runtime_error(tare_last_error());
    Check(tare_text_open(context->get(), model->get(), nullptr, &text_));
  }
  ~Assistant() {
    tare_grammar_close(call_grammar_);
    tare_text_close(text_);
  }
  Assistant(const Assistant&) = delete;

  void Answer(const std::string& question) {
    const Json schema = {{"properties", {{"name", {{"const", tool_["name"]}}}, {"arguments", tool_["parameters"]}}},
                         {"required", Json::array({"name", "arguments"})}};
    Check(tare_grammar_from_json_schema(text_, String(schema.dump()), &call_grammar_));

    const Json call = Json::parse(Reply({{"user", String(question)}}, {{}}, call_grammar_));
    const std::string result = GetTemperature(call["arguments"]).dump();
    std::printf("call: %s\nresult: %s\n", call.dump().c_str(), result.c_str());

    const std::string calls = Json{{"tool_calls", Json::array({{{"type", "function"}, {"function", call}}})}}.dump();
    const std::string answer = Reply({{"user", String(question)}, {"assistant", {}}, {"tool", String(result)}},
                                     {{}, String(calls), {}}, /*grammar=*/nullptr);
    std::printf("answer: %s\n", answer.c_str());
  }

 private:
  // `fields` has an entry for each message.
  std::string Reply(const std::vector<tare_message>& messages, const std::vector<tare_string>& fields,
                    const tare_grammar* grammar) {
    const std::string tools = Json::array({{{"type", "function"}, {"function", tool_}}}).dump();
    const std::string variables = R"({"enable_thinking": false})";
    const tare_chat_options chat_options = {sizeof(chat_options), String(tools), String(variables), fields.data()};
    const tare_chat* chat = nullptr;
    Check(tare_text_encode_chat_with_options(text_, messages.data(), messages.size(), &chat_options, &chat));

    const tare_generate_options options = {.struct_size = sizeof(options), .max_tokens = 200, .grammar = grammar};
    const tare_generation* reply = nullptr;
    Check(tare_text_generate(text_, chat->tokens, &options, &reply));
    if (reply->is_cut_short) throw std::runtime_error("the call was cut short");
    return {reply->text.data, reply->text.size};
  }

  const Json tool_ = Json::parse(kTool);
  tare_text* text_ = nullptr;
  tare_grammar* call_grammar_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: call_a_tool MODEL.tare QUESTION\n", stderr);
    return 2;
  }
  try {
    Assistant(argv[1]).Answer(argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
