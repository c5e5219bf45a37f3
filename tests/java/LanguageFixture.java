import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.List;
import tare.ChatOptions;
import tare.Tare;
import tare.TareContext;
import tare.Text;

/** A small checkpoint of random weights, given a tokenizer and a chat template, and imported. */
public abstract class LanguageFixture extends Fixture {
  static final String TOKENIZER = "../fuzz/corpus/tokenizer_json/qwen2.json";
  private static final String TEMPLATE =
      "{{ tools | tojson if tools }}{{ mood }}"
          + "{% for message in messages %}"
          + "<|im_start|>{{ message.role }}{{ message.name }}:{{ message.content }}<|im_end|>"
          + "{% endfor %}"
          + "{{ '<|im_start|>assistant:' if add_generation_prompt }}";

  String checkpoint() throws IOException {
    Path copy = Files.createDirectory(Paths.get(path("checkpoint")));
    for (String name : List.of("config.json", "model.safetensors")) {
      Files.copy(Paths.get("../language/checkpoints/qwen2", name), copy.resolve(name));
    }
    Files.copy(Paths.get(TOKENIZER), copy.resolve("tokenizer.json"));
    Files.writeString(copy.resolve("chat_template.jinja"), TEMPLATE);
    Files.writeString(copy.resolve("tokenizer_config.json"), "{\"eos_token\": \"<|im_end|>\"}");
    return copy.toString();
  }

  Text open(Text.Options options) throws IOException {
    TareContext.Options oneThread = new TareContext.Options();
    oneThread.threads = 1;
    try (TareContext context = new TareContext(oneThread)) {
      if (!new File(path("model.tare")).exists()) Tare.importModel(context, checkpoint(), path("model.tare"));
      return new Text(context, path("model.tare"), options);
    }
  }

  Text open() throws IOException {
    return open(new Text.Options());
  }

  static ChatOptions upTo(int maxTokens) {
    ChatOptions options = new ChatOptions();
    options.maxTokens = maxTokens;
    return options;
  }
}
