import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.Test;
import tare.ChatMessage;
import tare.ChatOptions;
import tare.GenerateOptions;
import tare.Generation;
import tare.Generation.Ending;
import tare.Grammar;
import tare.Model;
import tare.NewToken;
import tare.RestoredState;
import tare.TareContext;
import tare.TareException.Status;
import tare.Text;
import tare.Text.EncodeFlag;

public class TextTest extends LanguageFixture {
  private static final List<ChatMessage> HELLO = List.of(ChatMessage.user("Hello"));
  private static final int END_OF_TEXT = 0;
  private static final int START_OF_TURN = 1;
  private static final int END_OF_TURN = 2;

  @Test
  public void anyTextSurvivesTheTripToTokensAndBack() throws IOException {
    List<String> pieces = List.of("a", " ", "\0", "\n", "\u00E9", "\u4E2D", EMOJI, "<|im_end|>");
    Random random = new Random(15);
    try (Text text = open()) {
      for (int length = 0; length < 100; ++length) {
        String string = random.ints(length, 0, pieces.size()).mapToObj(pieces::get).collect(Collectors.joining());
        int[] tokens = text.encode(string);
        assertEquals(string, text.decode(tokens));
        assertTrue(Arrays.stream(tokens).noneMatch(token -> token == END_OF_TURN));
      }
      assertArrayEquals(new int[] {END_OF_TURN}, text.encode("<|im_end|>", EncodeFlag.SPECIAL));
      assertArrayEquals(new byte[] {(byte) 0xF0}, text.tokenBytes(text.encode(EMOJI)[0]));
      assertFails(Status.BAD_ARGUMENT, "no token -1", () -> text.decode(new int[] {-1}));
    }
  }

  @Test
  public void theTemplateGetsToolsVariablesAndFields() throws IOException {
    ChatOptions options = new ChatOptions();
    options.tools = "[\"clock\"]";
    options.variables = "{\"mood\": \"" + EMOJI + "\"}";
    options.end = ChatOptions.End.CONTINUED;
    List<ChatMessage> messages =
        List.of(new ChatMessage("tool", "a\0b", "{\"name\": \"X\"}"), ChatMessage.assistant("So"));
    try (Text text = open()) {
      String expected = "[\"clock\"]" + EMOJI + "<|im_start|>toolX:a\0b<|im_end|><|im_start|>assistant:So";
      assertArrayEquals(text.encode(expected, EncodeFlag.SPECIAL), text.encodeChat(messages, options).tokens);
      assertEquals(START_OF_TURN, text.encodeChat(HELLO, new ChatOptions()).tokens[0]);
    }
  }

  @Test
  public void aGreedyReplyFollowsTheLogitsAndIsStreamed() throws IOException {
    List<NewToken> heard = new ArrayList<>();
    ChatOptions options = upTo(40);
    options.topLogProbabilities = 2;
    options.onToken = heard::add;
    List<String> pieces = new ArrayList<>();
    try (Text text = open()) {
      Generation reply = text.chat(HELLO, options, pieces::add);
      assertEquals(List.of(Ending.MAX_TOKENS, -1, 39), List.of(reply.ending, reply.stopToken, reply.decodeSteps));
      assertEquals(reply.text, String.join("", pieces));
      assertEquals(reply.text, text.decode(reply.tokens));
      assertArrayEquals(reply.tokens, heard.stream().mapToInt(token -> token.id).toArray());

      int[] prompt = text.encodeChat(HELLO, options).tokens;
      assertEquals(prompt.length + 39, text.textStats().heldTokens);
      float[] logits = text.logits(prompt, 1);
      assertEquals(text.describe().vocabulary, logits.length);
      NewToken first = heard.get(0);
      NewToken.Choice second = first.top.get(1);
      assertEquals(logits[first.id] - logits[second.id], first.logProbability - second.logProbability, 1e-4);
      for (float logit : logits) assertTrue(logit <= logits[first.id]);
      assertArrayEquals(text.tokenBytes(first.id), first.bytes);
      assertEquals(Ending.CALLBACK, text.chat(HELLO, options, piece -> false).ending);
    }
  }

  private static int[] sample(Text text, Consumer<GenerateOptions> change) {
    GenerateOptions options = upTo(12);
    options.temperature = 5;
    change.accept(options);
    return text.generate("It's", options).tokens;
  }

  @Test
  public void eachSamplingOptionReachesTheSampler() throws IOException {
    try (Text text = open()) {
      int[] greedy = sample(text, options -> options.temperature = 0);
      int[] hot = sample(text, options -> {});
      assertFalse(Arrays.equals(greedy, hot));
      assertFalse(Arrays.equals(hot, sample(text, options -> options.seed = 1)));
      assertArrayEquals(greedy, sample(text, options -> options.topK = 1));
      assertArrayEquals(greedy, sample(text, options -> options.topP = 1e-9));
      assertArrayEquals(greedy, sample(text, options -> options.minP = 1));

      GenerateOptions options = upTo(12);
      options.repeatPenalty = 1e-3; // so that the one token in the window comes again
      options.repeatWindow = 1;
      int[] echo = text.generate(new int[] {50, 60, greedy[0]}, options).tokens;
      assertTrue(Arrays.stream(echo).allMatch(token -> token == greedy[0]));

      options.randomSeed = true;
      assertNotEquals(text.generate("It's", options).seed, text.generate("It's", options).seed);
      assertThrows(IllegalArgumentException.class, () -> sample(text, bad -> bad.topK = -1));
      assertFails(Status.BAD_ARGUMENT, "temperature", () -> sample(text, bad -> bad.temperature = -1));
    }
  }

  @Test
  public void grammarsAndStopStringsShapeTheReply() throws IOException {
    ChatOptions options = new ChatOptions();
    try (Text text = open();
        Grammar fixed = text.compileGbnf("root ::= \"a" + EMOJI + "b" + EMOJI + "c\"");
        Grammar json = text.compileJsonSchema("{\"enum\": [\"yes\", \"no\"]}")) {
      options.grammar = json;
      assertTrue(text.chat(HELLO, options).text.matches("\"(yes|no)\""));
      options.grammar = fixed;
      options.stopStrings.add(EMOJI + "c");
      List<String> pieces = new ArrayList<>();
      assertEquals(Ending.STOP_STRING, text.chat(HELLO, options, pieces::add).ending);
      assertEquals(List.of("a", EMOJI + "b"), pieces);
      options.maxTokens = 1;
      assertTrue(text.chat(HELLO, options).isCutShort);

      fixed.close();
      assertThrows(IllegalStateException.class, () -> text.chat(HELLO, options));
      assertFails(Status.BAD_ARGUMENT, "JSON", () -> text.compileJsonSchema("{"));
    }
  }

  @Test
  public void aLongChatIsRefusedOrShortened() throws IOException {
    Text.Options small = new Text.Options();
    small.contextLimit = 64;
    List<ChatMessage> messages = List.of(ChatMessage.user("#".repeat(64)), ChatMessage.assistant("?"), HELLO.get(0));
    ChatOptions options = upTo(4);
    try (Text text = open(small)) {
      assertEquals(64, text.describe().contextLimit);
      assertArrayEquals(new int[] {END_OF_TEXT, END_OF_TURN}, text.describe().stopTokens);
      assertFails(Status.CONTEXT_FULL, "64", () -> text.chat(messages, options));
      options.replyRoom = 4;
      assertEquals(2, text.chat(messages, options).droppedMessages);
    }
  }

  @Test
  public void aSavedStateSparesThePrompt() throws IOException {
    int[] prompt = IntStream.range(10, 30).toArray();
    byte[] note = {0, 1};
    List<Long> done = new ArrayList<>();
    try (Text saver = open();
        Text restorer = open()) {
      saver.prefill(Arrays.copyOf(prompt, 15), (tokens, total) -> done.add(tokens));
      assertEquals(List.of(0L, 15L), List.of(done.get(0), done.get(done.size() - 1)));
      saver.saveState(path("state"), note);
      assertTrue(restorer.restoreState(path("absent")).fallbackReason.contains(EMOJI));
      RestoredState restored = restorer.restoreState(path("state"));
      assertNull(restored.fallbackReason);
      assertEquals(15, restored.heldTokens);
      assertArrayEquals(note, restored.note);

      Generation reply = restorer.generate(prompt, upTo(5));
      assertEquals(15, reply.reusedTokens);
      assertArrayEquals(saver.generate(prompt, upTo(5)).tokens, reply.tokens);
      saver.reset();
      assertEquals(0, saver.textStats().heldTokens);
    }
  }

  @Test
  public void runsAProgramWithAGivenTokenizer() {
    Text.Options options = new Text.Options();
    options.profile = true;
    try (TareContext context = context();
        Model model = new Model("../programs/llm_custom_attention/model.pte")) {
      assertFails(Status.UNSUPPORTED, "no tokenizer", () -> new Text(context, model, options));
      options.tokenizerPath = TOKENIZER;
      try (Text text = new Text(context, model, options)) {
        assertEquals(96, text.describe().contextLimit);
        assertEquals(3, text.generate("It's", upTo(3)).tokens.length);
        assertTrue(text.stats().misses > 0 && !text.audit().isEmpty() && !text.timings().isEmpty());
      }
    }
  }
}
