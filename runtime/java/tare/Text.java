package tare;

import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.LongFunction;

/**
 * A language model, its tokenizer, and the context of one conversation. Always give the whole sequence: the start that
 * it shares with the last one is not computed again. Closing cancels the call in progress.
 */
public final class Text extends Runner {
  public static final class Options extends Session.Options {
    /** For a .pte, or in place of a .tare file's own tokenizer: a tokenizer.json or its folder. */
    public String tokenizerPath;

    /** In tokens; it bounds the memory. By default, and at most, the model's. */
    public int contextLimit;
  }

  public enum EncodeFlag {
    /** Begin with the start token, if there is one. */
    START,
    /** Read the spelling of a special token as that token. Not for text from a user. */
    SPECIAL
  }

  private volatile boolean isClosing;

  public Text(TareContext context, String modelPath) {
    this(context, modelPath, new Options());
  }

  public Text(TareContext context, String modelPath, Options options) {
    super(open(context, modelPath, options), Native::closeText);
  }

  public Text(TareContext context, Model model) {
    this(context, model, new Options());
  }

  /** The model may be closed afterwards. */
  public Text(TareContext context, Model model, Options options) {
    super(open(context, model, options), Native::closeText);
  }

  private static long open(TareContext context, String modelPath, Options options) {
    try (Model model = new Model(modelPath)) {
      return open(context, model, options);
    }
  }

  private static long open(TareContext context, Model model, Options options) {
    if (!Tare.hasText()) throw Tare.builtWithout("the text library", "TARE_BUILD_TEXT");
    Parcel.Writer out = options.writeTo(new Parcel.Writer());
    byte[] parcel = out.putName(options.tokenizerPath).putSize("contextLimit", options.contextLimit).toBytes();
    return context.get(owner -> model.get(file -> Native.openText(owner, file, parcel, options.progress)));
  }

  @Override
  long session(long text) {
    return Native.sessionOfText(text);
  }

  private Parcel.Reader ask(LongFunction<byte[]> call) {
    return new Parcel.Reader(getInTurn(call));
  }

  /** Does not wait for a call in progress. */
  public TextInfo describe() {
    return new TextInfo(new Parcel.Reader(get(Native::describeText)));
  }

  public TextStats textStats() {
    return new TextStats(ask(Native::textStats));
  }

  // ---- Tokens ----

  public int[] encode(String string, EncodeFlag... flags) {
    return getInTurn(text -> encode(text, string, flags));
  }

  private static int[] encode(long text, String string, EncodeFlag... flags) {
    Parcel.Writer out = new Parcel.Writer().putText(Objects.requireNonNull(string));
    for (EncodeFlag flag : EncodeFlag.values()) out.putBoolean(Arrays.asList(flags).contains(flag));
    return new Parcel.Reader(Native.encode(text, out.toBytes())).getInts();
  }

  /** Bytes that form no character become U+FFFD. */
  public String decode(int[] tokens) {
    return ask(text -> Native.decode(text, Objects.requireNonNull(tokens))).getString();
  }

  /** UTF-8, which may be part of a character. */
  public byte[] tokenBytes(int token) {
    return ask(text -> Native.tokenBytes(text, token)).getBytes();
  }

  /** The prompt that {@link #chat} would run. */
  public EncodedChat encodeChat(List<ChatMessage> messages, ChatOptions options) {
    return getInTurn(text -> encodeChat(text, messages, options));
  }

  private static EncodedChat encodeChat(long text, List<ChatMessage> messages, ChatOptions options) {
    Parcel.Writer out = options.writeTemplateOptionsTo(new Parcel.Writer().putList(messages, ChatMessage::writeTo));
    return new EncodedChat(new Parcel.Reader(Native.encodeChat(text, out.toBytes())));
  }

  // ---- Grammars ----

  /** What cannot be enforced is refused by name. */
  public Grammar compileJsonSchema(String schema) {
    return compile(schema, true);
  }

  /** In llama.cpp's notation, from the rule "root". */
  public Grammar compileGbnf(String rules) {
    return compile(rules, false);
  }

  private Grammar compile(String source, boolean isJsonSchema) {
    byte[] parcel = new Parcel.Writer().putText(Objects.requireNonNull(source)).toBytes();
    return new Grammar(getInTurn(text -> Native.compileGrammar(text, parcel, isJsonSchema)));
  }

  // ---- Running ----

  public Generation chat(List<ChatMessage> messages) {
    return chat(messages, new ChatOptions());
  }

  public Generation chat(List<ChatMessage> messages, ChatOptions options) {
    return chat(messages, options, null);
  }

  /** The assistant's next reply. */
  public Generation chat(List<ChatMessage> messages, ChatOptions options, TextListener onText) {
    return getInTurn(
        text -> {
          EncodedChat prompt = encodeChat(text, messages, options);
          return generate(text, prompt.tokens, prompt.droppedMessages, options, onText);
        });
  }

  public Generation generate(String prompt, GenerateOptions options) {
    return generate(prompt, options, null);
  }

  /** Continues plain text, with no chat template. */
  public Generation generate(String prompt, GenerateOptions options, TextListener onText) {
    return getInTurn(text -> generate(text, encode(text, prompt, EncodeFlag.START), 0, options, onText));
  }

  public Generation generate(int[] prompt, GenerateOptions options) {
    return generate(prompt, options, null);
  }

  public Generation generate(int[] prompt, GenerateOptions options, TextListener onText) {
    return getInTurn(text -> generate(text, Objects.requireNonNull(prompt), 0, options, onText));
  }

  private Generation generate(
      long text, int[] prompt, int droppedMessages, GenerateOptions options, TextListener onText) {
    byte[] parcel = options.writeTo(new Parcel.Writer()).toBytes();
    TokenListener onToken = options.onToken;
    Native.Listener pieces = onText == null ? null : piece -> onText.onText(new Parcel.Reader(piece).getString());
    Native.Listener tokens = onToken == null ? null : token -> onToken.onToken(new NewToken(new Parcel.Reader(token)));
    // C forgets a cancel that comes before its own call begins, so the prompt's progress tells it again.
    Progress progress = cancellable(options.onPromptProgress);
    LongFunction<byte[]> run = grammar -> Native.generate(text, prompt, parcel, grammar, pieces, tokens, progress);
    byte[] made = options.grammar == null ? run.apply(0) : options.grammar.get(run);
    return new Generation(new Parcel.Reader(made), droppedMessages);
  }

  /** For each of the last {@code rows} tokens, a row of {@link TextInfo#vocabulary} scores for the token after it. */
  public float[] logits(int[] tokens, int rows) {
    Parcel.requireSize("rows", rows);
    return getInTurn(text -> Native.logits(text, Objects.requireNonNull(tokens), rows));
  }

  public void prefill(int[] tokens) {
    prefill(tokens, null);
  }

  /** Runs tokens ahead of time. */
  public void prefill(int[] tokens, Progress progress) {
    callInTurn(text -> Native.prefill(text, Objects.requireNonNull(tokens), cancellable(progress)));
  }

  /** A generation ends within one layer and returns what it has. The other calls that run the model throw. */
  @Override
  public void cancel() {
    super.cancel();
    callIfOpen(Native::cancelText);
  }

  @Override
  boolean isCancelled() {
    return isClosing || super.isCancelled();
  }

  @Override
  void beforeWaitingToClose() {
    isClosing = true;
    cancel();
  }

  // ---- The last sequence ----

  /** Forgets it, and frees its keys and values. */
  public void reset() {
    callInTurn(Native::resetText);
  }

  /** The note is the app's, or null. The file appears whole or not at all, and replaces only another saved state. */
  public void saveState(String path, byte[] note) {
    callInTurn(text -> Native.saveTextState(text, new Parcel.Writer().putName(path).putBytes(note).toBytes()));
  }

  /** A file that is missing, damaged or another model's is no error: the next prompt is then run in full. */
  public RestoredState restoreState(String path) {
    return new RestoredState(ask(text -> Native.restoreTextState(text, Parcel.ofName(path))));
  }
}
