package tare;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;

/**
 * How structs and text cross to C and back: as one byte array, whose fields both sides take in the same order. JNI then
 * looks up no field by name, and never applies its modified UTF-8, which garbles emoji and NUL.
 *
 * <p>A number is 8 bytes in the machine's order. A list is its length and then its items. A string is its length, or -1
 * for null, and then its UTF-8 and a zero. jni/parcel.h is the other side.
 */
final class Parcel {
  private Parcel() {}

  static final class Writer {
    private ByteBuffer buffer = ByteBuffer.allocate(256).order(ByteOrder.nativeOrder());

    private ByteBuffer withRoomFor(int bytes) {
      if (buffer.remaining() < bytes) {
        int capacity = Math.max(Math.addExact(buffer.position(), bytes), 2 * buffer.capacity());
        buffer = ByteBuffer.allocate(capacity).order(buffer.order()).put(buffer.array(), 0, buffer.position());
      }
      return buffer;
    }

    Writer putLong(long value) {
      withRoomFor(Long.BYTES).putLong(value);
      return this;
    }

    Writer putSize(String name, long value) {
      return putLong(requireSize(name, value));
    }

    Writer putBoolean(boolean value) {
      return putLong(value ? 1 : 0);
    }

    Writer putDouble(double value) {
      return putLong(Double.doubleToRawLongBits(value));
    }

    Writer putBytes(byte[] bytes) {
      if (bytes == null) return putLong(-1);
      putLong(bytes.length).withRoomFor(bytes.length + 1).put(bytes).put((byte) 0);
      return this;
    }

    /** For a {@code tare_string}, which may hold any character. */
    Writer putText(String text) {
      return putBytes(text == null ? null : text.getBytes(StandardCharsets.UTF_8));
    }

    /** For a C string. */
    Writer putName(String name) {
      return putText(requireName(name));
    }

    Writer putLongs(long[] values) {
      putLong(values.length);
      for (long value : values) putLong(value);
      return this;
    }

    <T> Writer putList(List<T> items, BiConsumer<T, Writer> write) {
      List<T> copy = new ArrayList<>(items); // so that another thread cannot make the length wrong
      putLong(copy.size());
      for (T item : copy) write.accept(item, this);
      return this;
    }

    byte[] toBytes() {
      return Arrays.copyOf(buffer.array(), buffer.position());
    }
  }

  static final class Reader {
    private final ByteBuffer buffer;

    Reader(byte[] parcel) {
      buffer = ByteBuffer.wrap(parcel).order(ByteOrder.nativeOrder());
    }

    long getLong() {
      return buffer.getLong();
    }

    int getInt() {
      return (int) getLong();
    }

    boolean getBoolean() {
      return getLong() != 0;
    }

    double getDouble() {
      return buffer.getDouble();
    }

    byte[] getBytes() {
      int length = getInt();
      if (length < 0) return null;
      byte[] bytes = new byte[length];
      buffer.get(bytes).get();
      return bytes;
    }

    String getString() {
      byte[] bytes = getBytes();
      return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
    }

    int[] getInts() {
      int[] values = new int[getInt()];
      Arrays.setAll(values, i -> getInt());
      return values;
    }

    long[] getLongs() {
      long[] values = new long[getInt()];
      Arrays.setAll(values, i -> getLong());
      return values;
    }

    <T> List<T> getList(Function<Reader, T> read) {
      List<T> items = new ArrayList<>();
      for (int left = getInt(); left > 0; --left) items.add(read.apply(this));
      return items;
    }

    /** For a final field. */
    <T> List<T> getUnmodifiableList(Function<Reader, T> read) {
      return Collections.unmodifiableList(getList(read));
    }
  }

  static byte[] ofName(String name) {
    return new Writer().putName(name).toBytes();
  }

  static long requireSize(String name, long value) {
    if (value < 0) throw new IllegalArgumentException(name + " cannot be negative");
    return value;
  }

  /** Refuses what C would read as another name. */
  static String requireName(String name) {
    if (name == null) return null;
    if (name.indexOf('\0') >= 0) throw new IllegalArgumentException("a path or name cannot hold a NUL character");
    if (!StandardCharsets.UTF_8.newEncoder().canEncode(name)) {
      throw new IllegalArgumentException("a path or name cannot hold half of a surrogate pair");
    }
    return name;
  }
}
