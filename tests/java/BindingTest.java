import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.FileDescriptor;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import org.junit.Test;
import tare.Context;
import tare.Model;
import tare.Port;
import tare.Progress;
import tare.Session;
import tare.Source;
import tare.Tare;
import tare.TareContext;
import tare.TareException;
import tare.TareException.Status;

/** Contexts, models and sessions. */
public class BindingTest extends Fixture {
  /** Under the shorter name, which these tests keep covered. */
  @Override
  Context context() {
    Context.Options options = new Context.Options();
    options.cache = Source.path(cache().getPath());
    options.threads = 3;
    return new Context(options);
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
  public void savesAndRestoresState() {
    byte[] note = {1, 0, -1};
    try (Context context = context();
        Session saver = method(context, "ops_state", "accumulate");
        Session restorer = method(context, "ops_state", "accumulate")) {
      ByteBuffer addend = saver.inputs().get(0).allocate().putFloat(0, 2);
      ByteBuffer total = saver.outputs().get(0).allocate();
      saver.run(addend, total);
      saver.saveState(path("state"), note);
      assertArrayEquals(note, restorer.restoreState(path("state")));
      restorer.run(addend, total);
      assertEquals(4, total.getFloat(0), 0);
      assertEquals(saver.describeState().maxBytes, saver.stateBytes(1));
      assertTrue(saver.describeState().buffers > 0);
      assertFails(Status.BAD_MODEL, "state", () -> restorer.restoreState(MODEL));
    }
  }

  @Test
  public void cancelsOneRun() {
    try (Context context = context();
        Model model = new Model("../programs/bert/model.pte");
        Session session = new Session(context, model)) {
      ByteBuffer[] inputs = allocate(session.inputs());
      ByteBuffer[] outputs = allocate(session.outputs());
      assertFails(Status.CANCELLED, "cancelled", () -> session.run(inputs, outputs, (done, total) -> done < 2));
      Progress cancel =
          (done, total) -> {
            session.cancel();
            return true;
          };
      assertFails(Status.CANCELLED, "cancelled", () -> session.run(inputs, outputs, cancel));

      session.cancel();
      List<Long> steps = new ArrayList<>();
      session.run(inputs, outputs, (done, total) -> steps.add(done));
      assertEquals(session.describeGraph().steps, steps.size());
    }
  }

  @Test
  public void takesOptionsAsTextAndFromTheEnvironment() throws IOException {
    TareContext.Options shared = new TareContext.Options();
    Session.Options options = new Session.Options();
    Tare.setOption(shared, options, "cache", cache().getPath());
    Tare.setOption(shared, options, "cache_max_bytes", "500M");
    Tare.setOption(shared, options, "skip_checksums", "true");
    Tare.setOption(shared, options, "threads", "2");
    Tare.setOption(shared, options, "engine", "native");
    Tare.setOptionsFromEnvironment(shared, options); // CMakeLists.txt sets TARE_MAX_RUN_BYTES
    assertEquals(
        List.of(500L << 20, true, 2, Session.Engine.NATIVE, 3L << 20),
        List.of(shared.cacheMaxBytes, shared.skipChecksums, shared.threads, options.engine, options.maxRunBytes));
    assertFails(Status.BAD_ARGUMENT, "a size", () -> Tare.setOption(shared, options, "max_run_bytes", "much"));

    options.maxRunBytes = 1;
    try (TareContext context = new TareContext(shared);
        Model model = new Model(MODEL);
        Session session = new Session(context, model, options)) {
      assertEquals(cache().getCanonicalPath(), context.describeCache().path);
      assertFails(Status.UNSUPPORTED, "past the limit of 1", () -> assertRunsTheCase(session));
    }
    Tare.setOption(shared, options, "cache", "");
    assertNull(shared.cache);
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
    assertThrows(IllegalArgumentException.class, () -> new Model("\uD83D.pte"));

    Session session = new Session(context(), new Model(MODEL));
    ByteBuffer input = session.inputs().get(0).allocate();
    ByteBuffer output = session.outputs().get(0).allocate();
    assertFails(Status.BAD_ARGUMENT, "needs", () -> session.run(input, ByteBuffer.allocateDirect(4)));
    assertThrows(TareException.class, () -> session.resize(new long[] {-1, 64}));
    assertThrows(TareException.class, () -> session.resize(new long[9]));
    assertFails(Status.BAD_ARGUMENT, "but got 0", () -> session.run(new ByteBuffer[0], new ByteBuffer[] {output}));
    assertThrows(IllegalArgumentException.class, () -> session.run(input, output.asReadOnlyBuffer()));
    assertRunsTheCase(session);
    session.close();
    session.close();
    assertThrows(IllegalStateException.class, () -> session.run(input, output));
  }
}
