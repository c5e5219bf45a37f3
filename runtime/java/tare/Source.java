package tare;

import java.nio.ByteBuffer;
import java.util.Objects;

/** Where a model, a data file or a cache is. */
public final class Source {
  /** In the order of {@code tare_file_kind}. */
  private enum Kind {
    NONE,
    PATH,
    MEMORY,
    DESCRIPTOR
  }

  private final Kind kind;
  private String path;
  private ByteBuffer memory;
  private int descriptor;
  private long offset;
  private long length;

  private Source(Kind kind) {
    this.kind = kind;
  }

  public static Source path(String path) {
    Source source = new Source(Kind.PATH);
    source.path = Parcel.requireName(Objects.requireNonNull(path));
    return source;
  }

  /** The remaining bytes of a direct buffer, which must not change until the model is closed. */
  public static Source memory(ByteBuffer buffer) {
    if (!buffer.isDirect()) throw new IllegalArgumentException("the buffer must come from allocateDirect or map");
    Source source = new Source(Kind.MEMORY);
    source.memory = buffer.slice();
    return source;
  }

  /** Part of an open file, such as an asset in an APK; length 0 is the rest. Close yours once Tare has opened it. */
  public static Source descriptor(int descriptor, long offset, long length) {
    Source source = new Source(Kind.DESCRIPTOR);
    source.descriptor = descriptor;
    source.offset = Parcel.requireSize("the offset", offset);
    source.length = Parcel.requireSize("the length", length);
    return source;
  }

  /** Null is no file. */
  static void write(Source source, Parcel.Writer out) {
    Kind kind = source == null ? Kind.NONE : source.kind;
    out.putLong(kind.ordinal());
    if (kind == Kind.PATH) out.putName(source.path);
    if (kind == Kind.MEMORY) out.putLong(Native.address(source.memory)).putLong(source.memory.capacity());
    if (kind == Kind.DESCRIPTOR) out.putLong(source.descriptor).putLong(source.offset).putLong(source.length);
  }
}
