import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import org.junit.Rule;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.TemporaryFolder;
import tare.Context;
import tare.Model;
import tare.Port;
import tare.Session;
import tare.Source;
import tare.TareException;
import tare.TareException.Status;

/** Runs in tests/cases. */
public class BindingTest {
  private static final String MODEL = "gated_qb4/model.pte";

  @Rule public TemporaryFolder folder = new TemporaryFolder();

  private static ByteBuffer direct(String path) throws IOException {
    byte[] bytes = Files.readAllBytes(Paths.get(path));
    return ByteBuffer.allocateDirect(bytes.length).order(ByteOrder.LITTLE_ENDIAN).put(bytes).flip();
  }

  /** Positioned at the elements. */
  private static ByteBuffer npy(String path) throws IOException {
    ByteBuffer file = direct(path);
    return file.position(10 + file.getShort(8));
  }

  private static void assertRunsTheCase(Session session) throws IOException {
    for (int run = 0; run < 3; ++run) {
      ByteBuffer input = npy("gated_qb4/run" + run + "_in0.npy");
      long[] shape = session.inputs().get(0).maxShape;
      shape[shape.length - 2] = input.remaining() / Float.BYTES / shape[shape.length - 1];
      session.resize(shape);
      ByteBuffer output = session.outputs().get(0).allocate();
      session.run(input, output);

      ByteBuffer expected = npy("gated_qb4/run" + run + "_out0.npy");
      assertEquals(expected.remaining(), output.remaining());
      double error = 0;
      double size = 0;
      while (expected.hasRemaining()) {
        float number = expected.getFloat();
        error += Math.pow(output.getFloat() - number, 2);
        size += number * number;
      }
      assertTrue(Math.sqrt(error / size) < 0.02);
    }
  }

  private static void assertFails(Status status, String text, ThrowingRunnable call) {
    TareException error = assertThrows(TareException.class, call);
    assertEquals(status, error.status());
    assertTrue(error.getMessage(), error.getMessage().contains(text));
  }

  private Context context() {
    Context.Options options = new Context.Options();
    options.cache = Source.path(cache().getPath());
    options.threads = 3;
    return new Context(options);
  }

  private File cache() {
    return new File(folder.getRoot(), "weights \uD83D\uDE00.cache");
  }

  @Test
  public void runsColdAndThenWarmOnEachEngine() throws IOException {
    Session.Options options = new Session.Options();
    for (Session.Engine engine : List.of(Session.Engine.XNNPACK, Session.Engine.NATIVE)) {
      options.engine = engine;
      for (boolean warm : List.of(false, true)) {
        try (Context context = context();
            Model model = new Model(MODEL);
            Session session = new Session(context, model, options)) {
          assertEquals(warm, session.stats().misses == 0);
          assertNull(session.stats().fallbackReason);
          context.releaseMemory();
          assertRunsTheCase(session);
        }
      }
    }
    assertTrue(cache().exists());
  }

  private static Session method(Context context, String program, String name) {
    Session.Options options = new Session.Options();
    options.method = name;
    try (Model model = new Model("../programs/" + program + "/model.pte")) {
      return new Session(context, model, options);
    }
  }

  @Test
  public void namesTheTypesOfAProgramsPorts() {
    try (Context context = context();
        Session flag = method(context, "ops_scalars", "get_bool");
        Session number = method(context, "ops_scalars", "get_float")) {
      assertEquals(Port.Type.BOOL, flag.outputs().get(0).type);
      assertEquals(Port.Type.FP64, number.outputs().get(0).type);
    }
  }

  @Test
  public void keepsStateUntilAReset() {
    try (Context context = context();
        Session session = method(context, "ops_state", "accumulate")) {
      ByteBuffer addend = session.inputs().get(0).allocate().putFloat(0, 2);
      ByteBuffer total = session.outputs().get(0).allocate();
      session.run(addend, total);
      session.run(addend, total);
      assertEquals(4, total.getFloat(0), 0);
      session.reset();
      session.run(addend, total);
      assertEquals(2, total.getFloat(0), 0);
    }
  }

  @Test
  public void opensMemoryAndPartOfADescriptor() throws Exception {
    byte[] bytes = Files.readAllBytes(Paths.get(MODEL));
    Model asset;
    try (RandomAccessFile apk = new RandomAccessFile(folder.newFile(), "rw")) {
      apk.write(new byte[3]);
      apk.write(bytes);
      apk.write(new byte[5]);
      Field number = FileDescriptor.class.getDeclaredField("fd");
      number.setAccessible(true);
      asset = new Model(Source.descriptor(number.getInt(apk.getFD()), 3, bytes.length));
    }
    for (Model model : List.of(asset, new Model(Source.memory(direct(MODEL))))) {
      System.gc();
      try (Context context = new Context(new Context.Options());
          Session session = new Session(context, model)) {
        model.close();
        assertRunsTheCase(session);
      }
    }
  }

  @Test
  public void describesMethodsAndPorts() {
    try (Context context = context();
        Model split = new Model(Source.path("data_file/model.pte"), Source.path("data_file/weights.ptd"));
        Model image = new Model("channels_last/model.pte");
        Session session = new Session(context, image)) {
      assertEquals(List.of("decode", "prefill"), split.methods().stream().sorted().toList());
      Port port = session.inputs().get(0);
      assertEquals(Port.Type.FP32, port.type);
      assertArrayEquals(new long[] {0, 2, 3, 1}, port.dimOrder);
      assertEquals(3, context.threads());
    }
  }

  @Test
  public void fillsTheCacheWithProgressAndCancels() {
    try (Context context = context();
        Model model = new Model(MODEL)) {
      Session.Options options = new Session.Options();
      options.progress = (done, total) -> false;
      assertFails(Status.CANCELLED, "cancelled", () -> context.fillCache(model, options));

      RuntimeException thrown = new RuntimeException();
      options.progress =
          (done, total) -> {
            if (done != 0) throw thrown;
            return true;
          };
      assertSame(thrown, assertThrows(RuntimeException.class, () -> new Session(context, model, options)));

      context.clearCache();
      List<Long> left = new ArrayList<>();
      options.progress = (done, total) -> left.add(total - done);
      context.fillCache(model, options);
      assertTrue(left.get(0) > 0 && left.get(left.size() - 1) == 0);
      context.verifyCache();
      long full = context.cacheBytes();
      assertEquals(cache().length(), full);
      context.pruneCache(full / 2);
      assertTrue(context.cacheBytes() <= full / 2);
    }
  }

  @Test
  public void mistakesThrowWithTheirCause() throws IOException {
    assertFails(Status.IO_ERROR, "\uD83D\uDE00.pte", () -> new Model("\uD83D\uDE00.pte"));
    assertFails(Status.NEEDS_HOST, "aten::",
        () -> new Session(context(), new Model("../programs_refused/unknown_operators.pte")));
    assertThrows(IllegalArgumentException.class, () -> new Model(MODEL + "\0.txt"));

    Session session = new Session(context(), new Model(MODEL));
    ByteBuffer input = session.inputs().get(0).allocate();
    ByteBuffer output = session.outputs().get(0).allocate();
    assertFails(Status.BAD_ARGUMENT, "needs", () -> session.run(input, ByteBuffer.allocateDirect(4)));
    assertThrows(TareException.class, () -> session.resize(new long[] {-1, 64}));
    assertThrows(TareException.class, () -> session.resize(new long[9]));
    assertThrows(IllegalArgumentException.class, () -> session.run(ByteBuffer.allocate(input.capacity()), output));
    assertThrows(IllegalArgumentException.class, () -> session.run(input, output.asReadOnlyBuffer()));
    assertRunsTheCase(session);
    session.close();
    session.close();
    assertThrows(IllegalStateException.class, () -> session.run(input, output));
  }
}
