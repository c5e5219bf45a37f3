import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import org.junit.Rule;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.TemporaryFolder;
import tare.Model;
import tare.Port;
import tare.Session;
import tare.Source;
import tare.TareContext;
import tare.TareException;
import tare.TareException.Status;

/** What the suites share. They run in tests/cases. */
public abstract class Fixture {
  static final String MODEL = "gated_qb4/model.pte";
  static final String EMOJI = "\uD83D\uDE00";

  @Rule public TemporaryFolder folder = new TemporaryFolder();

  /** Each holds a character that JNI's own encoding would garble. */
  String path(String name) {
    return new File(folder.getRoot(), EMOJI + " " + name).getPath();
  }

  File cache() {
    return new File(path("weights.cache"));
  }

  TareContext.Options contextOptions() {
    TareContext.Options options = new TareContext.Options();
    options.cache = Source.path(cache().getPath());
    options.threads = 3;
    return options;
  }

  TareContext context() {
    return new TareContext(contextOptions());
  }

  static ByteBuffer[] allocate(List<Port> ports) {
    return ports.stream().map(Port::allocate).toArray(ByteBuffer[]::new);
  }

  static ByteBuffer direct(String path) throws IOException {
    byte[] bytes = Files.readAllBytes(Paths.get(path));
    return ByteBuffer.allocateDirect(bytes.length).order(ByteOrder.LITTLE_ENDIAN).put(bytes).flip();
  }

  /** Positioned at the elements. */
  private static ByteBuffer npy(String path) throws IOException {
    ByteBuffer file = direct(path);
    return file.position(10 + file.getShort(8));
  }

  static void assertRunsTheCase(Session session) throws IOException {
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

  static void assertFails(Status status, String text, ThrowingRunnable call) {
    TareException error = assertThrows(TareException.class, call);
    assertEquals(status, error.status());
    assertTrue(error.getMessage(), error.getMessage().contains(text));
  }

  static Session method(TareContext context, String program, String name) {
    Session.Options options = new Session.Options();
    options.method = name;
    try (Model model = new Model("../programs/" + program + "/model.pte")) {
      return new Session(context, model, options);
    }
  }
}
