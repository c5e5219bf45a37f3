import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import tare.Model;
import tare.Port;
import tare.Session;
import tare.TareContext;
import tare.TareException.Status;

/** Every kind of buffer gives the right answer or a clear refusal. */
public class BufferTest extends Fixture {
  private static final ByteOrder NATIVE = ByteOrder.nativeOrder();
  private static final ByteOrder SWAPPED =
      NATIVE == ByteOrder.BIG_ENDIAN ? ByteOrder.LITTLE_ENDIAN : ByteOrder.BIG_ENDIAN;
  private static final byte PADDING = 0x5A;

  private static int width(Port port) {
    return switch (port.type) {
      case FP16, BF16, INT16 -> 2;
      case FP32, INT32, QINT32 -> 4;
      case INT64, FP64 -> 8;
      default -> 1;
    };
  }

  /** Integers are 0 or 1, since they may be indices. */
  private static ByteBuffer draw(Port port, Random random) {
    ByteBuffer values = port.allocate();
    while (values.hasRemaining()) {
      switch (port.type) {
        case FP32 -> values.putFloat(random.nextFloat());
        case FP64 -> values.putDouble(random.nextDouble());
        case FP16, BF16 -> values.putShort((short) (0x3C00 + random.nextInt(256)));
        case INT16 -> values.putShort((short) random.nextInt(2));
        case INT32, QINT32 -> values.putInt(random.nextInt(2));
        case INT64 -> values.putLong(random.nextInt(2));
        default -> values.put((byte) random.nextInt(2));
      }
    }
    return values.flip();
  }

  /** A port's elements amid padding, in memory of any kind, and a buffer of any kind on them. */
  private static final class Placed {
    final ByteBuffer memory;
    final int start;
    final int width;
    final Buffer buffer;
    final int position;

    Placed(Port port, Random random, boolean readOnly) {
      width = width(port);
      start = width * random.nextInt(3);
      int capacity = start + (int) port.bytes + width * random.nextInt(3);
      boolean isTyped = width > 1 && random.nextBoolean();
      ByteOrder order = (isTyped || width == 1) && random.nextBoolean() ? SWAPPED : NATIVE;
      memory = random.nextBoolean() ? ByteBuffer.allocateDirect(capacity) : ByteBuffer.allocate(capacity);
      memory.order(order);
      for (int at = 0; at < capacity; ++at) memory.put(at, PADDING);
      ByteBuffer bytes = (readOnly ? memory.asReadOnlyBuffer() : memory.duplicate()).order(order);
      position = isTyped ? start / width : start;
      buffer = (isTyped ? typed(port, bytes) : bytes).position(position);
    }

    private static Buffer typed(Port port, ByteBuffer bytes) {
      return switch (port.type) {
        case FP32 -> bytes.asFloatBuffer();
        case FP64 -> bytes.asDoubleBuffer();
        case INT32, QINT32 -> bytes.asIntBuffer();
        case INT64 -> bytes.asLongBuffer();
        default -> bytes.asShortBuffer();
      };
    }

    /** Where a byte of the port's native form lies. */
    int place(int index) {
      return start + (memory.order() == NATIVE ? index : index ^ (width - 1));
    }

    void fill(ByteBuffer values) {
      for (int i = 0; i < values.limit(); ++i) memory.put(place(i), values.get(i));
    }

    void assertHoldsOnly(ByteBuffer values) {
      byte[] expected = new byte[memory.capacity()];
      Arrays.fill(expected, PADDING);
      for (int i = 0; i < values.limit(); ++i) expected[place(i)] = values.get(i);
      assertEquals(ByteBuffer.wrap(expected), memory);
      assertEquals(position, buffer.position());
    }
  }

  private static void assertAnyBuffersAgree(Session session, Random random) {
    ByteBuffer[] values = session.inputs().stream().map(port -> draw(port, random)).toArray(ByteBuffer[]::new);
    ByteBuffer[] expected = allocate(session.outputs());
    session.run(values, expected);
    for (int trial = 0; trial < 8; ++trial) {
      List<Placed> inputs =
          session.inputs().stream().map(port -> new Placed(port, random, random.nextBoolean())).toList();
      List<Placed> outputs = session.outputs().stream().map(port -> new Placed(port, random, false)).toList();
      for (int i = 0; i < values.length; ++i) inputs.get(i).fill(values[i]);
      session.run(buffers(inputs), buffers(outputs));
      for (int i = 0; i < expected.length; ++i) outputs.get(i).assertHoldsOnly(expected[i]);
    }
  }

  private static Buffer[] buffers(List<Placed> placed) {
    return placed.stream().map(one -> one.buffer).toArray(Buffer[]::new);
  }

  @Test
  public void anyAcceptedBufferGivesTheSameBits() {
    Random random = new Random(15);
    Set<Integer> widths = new HashSet<>();
    try (TareContext context = new TareContext()) {
      for (String program : List.of("ops_fp16", "ops_logic", "ops_scalars", "bert")) {
        try (Model model = new Model("../programs/" + program + "/model.pte")) {
          for (String name : model.methods()) {
            try (Session session = method(context, program, name)) {
              assertAnyBuffersAgree(session, random);
              for (Port port : session.outputs()) widths.add(width(port));
            }
          }
        }
      }
    }
    assertEquals(Set.of(1, 2, 4, 8), widths);
  }

  private static void assertRefused(String text, ThrowingRunnable run) {
    String message = assertThrows(IllegalArgumentException.class, run).getMessage();
    assertTrue(message, message.contains(text));
  }

  @Test
  public void refusesWhatCouldMeanTwoThings() {
    try (TareContext context = new TareContext();
        Session session = method(context, "ops_state", "accumulate")) {
      ByteBuffer x = session.inputs().get(0).allocate().putFloat(0, 2);
      ByteBuffer y = session.outputs().get(0).allocate();
      ByteBuffer heap = ByteBuffer.allocate(x.capacity());
      for (ByteBuffer swapped : List.of(x.duplicate(), x.slice(), x.asReadOnlyBuffer(), heap)) {
        assertRefused("order(ByteOrder.nativeOrder())", () -> session.run(swapped.order(SWAPPED), y));
      }
      assertRefused("output 0 is FP32", () -> session.run(x, y.duplicate().order(SWAPPED)));
      assertRefused("takes a ByteBuffer or FloatBuffer", () -> session.run(x.asIntBuffer(), y));
      assertRefused("read-only", () -> session.run(x, y.asFloatBuffer().asReadOnlyBuffer()));
      assertFails(Status.BAD_ARGUMENT, "has 0 bytes", () -> session.run(FloatBuffer.allocate(0), y));
      assertFails(Status.BAD_ARGUMENT, "has 0 bytes", () -> session.run(x, y.asFloatBuffer().limit(0)));

      float[] total = new float[y.capacity() / Float.BYTES];
      session.run(x, FloatBuffer.wrap(total));
      assertEquals("no refused run touched the state", 2, total[0], 0);
    }
  }
}
