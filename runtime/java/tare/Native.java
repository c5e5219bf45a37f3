package tare;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The functions of jni.cc. Text crosses as UTF-8 bytes, since JNI's own encoding garbles emoji in paths. */
final class Native {
  static {
    System.loadLibrary("tare_jni");
  }

  private Native() {}

  /** With a closing zero; null stays null. */
  static byte[] encode(String text) {
    if (text == null) return null;
    if (text.indexOf('\0') >= 0) throw new IllegalArgumentException("a path or name cannot hold a NUL character");
    return (text + '\0').getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] text) {
    return text == null ? null : new String(text, StandardCharsets.UTF_8);
  }

  /** The bytes from a direct buffer's position to its limit. The buffer is not moved. */
  static ByteBuffer remaining(ByteBuffer buffer) {
    if (!buffer.isDirect()) throw new IllegalArgumentException("the buffer must come from allocateDirect or map");
    return buffer.slice();
  }

  static native long createContext(Source cache, int threads, boolean skipChecksums, long cacheMaxBytes);

  static native void closeContext(long context);

  static native int threads(long context);

  static native void releaseMemory(long context);

  static native void fillCache(long context, long model, byte[] method, int engine, Progress progress);

  static native long cacheBytes(long context);

  static native void verifyCache(long context);

  static native void pruneCache(long context, long maxBytes);

  static native void clearCache(long context);

  static native long openModel(Source[] files);

  static native void closeModel(long model);

  static native byte[] method(long model, int index);

  static native long openSession(long context, long model, byte[] method, int engine, Progress progress);

  static native void closeSession(long session);

  /** Null past the last; otherwise laid out as {@link Port} reads it. */
  static native long[] port(long session, boolean input, int index);

  static native void resize(long session, long[][] shapes);

  static native void run(long session, ByteBuffer[] inputs, ByteBuffer[] outputs);

  static native void reset(long session);

  static native long[] stats(long session);

  static native byte[] fallbackReason(long session);
}
