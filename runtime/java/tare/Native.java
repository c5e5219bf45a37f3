package tare;

import java.nio.Buffer;

/** The functions in jni/, under the name of their file. Each {@code byte[]} is a {@link Parcel}. */
final class Native {
  static {
    System.loadLibrary("tare_jni");
  }

  private Native() {}

  /** A callback whose arguments come as a parcel. Returning false cancels the call. */
  interface Listener {
    boolean accept(byte[] arguments);
  }

  // call.cc

  static native boolean isInCallback();

  // library.cc

  static native byte[] version();

  static native boolean hasText();

  static native boolean hasImporter();

  /** The address of a direct buffer's first element. */
  static native long address(Buffer buffer);

  // options.cc

  /** With a null name, it reads the environment. */
  static native byte[] setOption(byte[] optionsNameAndValue);

  // context.cc

  static native long createContext(byte[] options, Listener log);

  static native void closeContext(long context);

  static native int threads(long context);

  static native void releaseMemory(long context);

  static native void fillCache(long context, long model, byte[] options, Progress progress);

  static native byte[] inspectCache(long context, boolean readEntries);

  static native void verifyCache(long context);

  static native void pruneCache(long context, long maxBytes);

  static native void clearCache(long context);

  // model.cc

  static native long openModel(byte[] files);

  static native void closeModel(long model);

  static native byte[] methods(long model);

  static native byte[] describeModel(long model);

  static native byte[] modelInputs(long model, byte[] method);

  static native byte[] packTargets();

  static native void pack(long context, long model, byte[] pathAndOptions, Progress progress);

  static native void unpack(long context, long model, byte[] paths, Progress progress);

  static native void verifyModel(long context, long model);

  // session.cc

  static native long openSession(long context, long model, byte[] options, Progress progress);

  static native void closeSession(long session);

  static native byte[] ports(long session, boolean inputs);

  static native void resize(long session, byte[] shapes);

  /** The buffers that the addresses point into are an argument only so that they outlive the call. */
  static native void run(long session, byte[] addresses, Object buffers, Progress progress);

  static native void reset(long session);

  static native byte[] describeState(long session);

  static native long stateBytes(long session, int tokens);

  static native int planSequence(long session, int shared, int length);

  static native void saveState(long session, byte[] pathAndNote);

  static native byte[] restoreState(long session, byte[] path);

  // reports.cc

  static native byte[] stats(long session);

  static native byte[] describeGraph(long session);

  static native byte[] audit(long session);

  static native byte[] timings(long session);

  static native byte[] kindTimings(long session);

  static native void sumTimings(long session);

  // text.cc, tokens.cc and generate.cc, which are there only if hasText()

  static native long openText(long context, long model, byte[] options, Progress progress);

  static native void closeText(long text);

  static native long sessionOfText(long text);

  static native byte[] describeText(long text);

  static native byte[] textStats(long text);

  static native void resetText(long text);

  static native void saveTextState(long text, byte[] pathAndNote);

  static native byte[] restoreTextState(long text, byte[] path);

  static native byte[] encode(long text, byte[] stringAndFlags);

  static native byte[] decode(long text, int[] tokens);

  static native byte[] tokenBytes(long text, int token);

  static native byte[] encodeChat(long text, byte[] messagesAndOptions);

  static native long compileGrammar(long text, byte[] source, boolean isJsonSchema);

  static native void closeGrammar(long grammar);

  static native float[] logits(long text, int[] tokens, int rows);

  static native void prefill(long text, int[] tokens, Progress progress);

  static native byte[] generate(
      long text, int[] prompt, byte[] options, long grammar, Listener onText, Listener onToken, Progress progress);

  static native void cancelText(long text);

  // import.cc, which is there only if hasImporter()

  static native byte[] importModel(long context, byte[] pathsAndOptions, Progress progress);
}
