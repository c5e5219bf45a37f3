package tare;

import java.nio.ByteBuffer;
import java.util.Objects;

/** Where a model, a data file or a cache is. */
public final class Source {
  // Read by jni.cc.
  private byte[] path;
  private ByteBuffer memory;
  private int descriptor = -1;
  private long offset;
  private long length;

  private Source() {}

  public static Source path(String path) {
    Source source = new Source();
    source.path = Native.encode(Objects.requireNonNull(path));
    return source;
  }

  /** The remaining bytes of a direct buffer, which must not change until the model is closed. */
  public static Source memory(ByteBuffer buffer) {
    Source source = new Source();
    source.memory = Native.remaining(buffer);
    return source;
  }

  /** Part of an open file, such as an asset in an APK; length 0 is the rest. Close yours once Tare has opened it. */
  public static Source descriptor(int descriptor, long offset, long length) {
    if (offset < 0 || length < 0) throw new IllegalArgumentException("the offset and length cannot be negative");
    Source source = new Source();
    source.descriptor = descriptor;
    source.offset = offset;
    source.length = length;
    return source;
  }
}
