package tare;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/** One class of {@link Buffer}, with the methods that each class has but {@code Buffer} does not declare. */
final class Elements<T extends Buffer> {
  static final Elements<ByteBuffer> BYTES =
      new Elements<>(ByteBuffer.class, 1, ByteBuffer::order, ByteBuffer::slice, ByteBuffer::put, ByteBuffer::slice);
  private static final Elements<ShortBuffer> SHORTS =
      new Elements<>(
          ShortBuffer.class, 2, ShortBuffer::order, ShortBuffer::slice, ShortBuffer::put, ByteBuffer::asShortBuffer);
  private static final Elements<IntBuffer> INTS =
      new Elements<>(IntBuffer.class, 4, IntBuffer::order, IntBuffer::slice, IntBuffer::put, ByteBuffer::asIntBuffer);
  private static final Elements<LongBuffer> LONGS =
      new Elements<>(
          LongBuffer.class, 8, LongBuffer::order, LongBuffer::slice, LongBuffer::put, ByteBuffer::asLongBuffer);
  private static final Elements<FloatBuffer> FLOATS =
      new Elements<>(
          FloatBuffer.class, 4, FloatBuffer::order, FloatBuffer::slice, FloatBuffer::put, ByteBuffer::asFloatBuffer);
  private static final Elements<DoubleBuffer> DOUBLES =
      new Elements<>(
          DoubleBuffer.class,
          8,
          DoubleBuffer::order,
          DoubleBuffer::slice,
          DoubleBuffer::put,
          ByteBuffer::asDoubleBuffer);

  final Class<T> type;
  final int bytes;
  private final Function<T, ByteOrder> order;
  private final UnaryOperator<T> slice;
  private final BiConsumer<T, T> put;
  private final Function<ByteBuffer, T> view;

  private Elements(
      Class<T> type,
      int bytes,
      Function<T, ByteOrder> order,
      UnaryOperator<T> slice,
      BiConsumer<T, T> put,
      Function<ByteBuffer, T> view) {
    this.type = type;
    this.bytes = bytes;
    this.order = order;
    this.slice = slice;
    this.put = put;
    this.view = view;
  }

  static Elements<?> of(Port.Type type) {
    switch (type) {
      case FP16:
      case BF16:
      case INT16:
        return SHORTS;
      case INT32:
      case QINT32:
        return INTS;
      case INT64:
        return LONGS;
      case FP32:
        return FLOATS;
      case FP64:
        return DOUBLES;
      default: // QINT8, QUINT8 and BOOL. No port has another type.
        return BYTES;
    }
  }

  boolean hasNativeOrder(Buffer buffer) {
    return order.apply(type.cast(buffer)) == ByteOrder.nativeOrder();
  }

  /** The elements from the position on, and at most {@code maxBytes} of them. */
  Buffer slice(Buffer buffer, long maxBytes) {
    Buffer rest = slice.apply(type.cast(buffer));
    return rest.limit((int) Math.min(rest.limit(), maxBytes / bytes));
  }

  Buffer viewOf(ByteBuffer memory) {
    return view.apply(memory);
  }

  /** Copies by value, so the byte orders may differ. */
  void copy(Buffer from, Buffer to) {
    put.accept(type.cast(to), type.cast(from));
  }
}
