import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.pytorch.executorch.Module;
import tare.ExecuTorchBackend;
import tare.Session;
import tare.TareException;

/** An app on ExecuTorch's Java classes, with Tare linked into their library. It runs in a case's folder. */
public class BackendTest {
  private static final int INPUT_COLUMNS = 64;
  private static final float TOLERANCE = 0.02f; // the case's, as a share of the largest output

  @Rule public final TemporaryFolder folder = new TemporaryFolder();
  private File cache;

  private static float[] readFloats(String npy) throws IOException {
    final int headerLengthOffset = 8;
    ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(Paths.get(npy))).order(ByteOrder.LITTLE_ENDIAN);
    bytes.position(headerLengthOffset + Short.BYTES + bytes.getShort(headerLengthOffset));
    float[] floats = new float[bytes.remaining() / Float.BYTES];
    bytes.asFloatBuffer().get(floats);
    return floats;
  }

  private static void runAndCompare(Module model) throws IOException {
    float[] input = readFloats("run0_in0.npy");
    float[] expected = readFloats("run0_out0.npy");
    float largest = 0;
    for (float value : expected) largest = Math.max(largest, Math.abs(value));
    assertArrayEquals(expected, model.forward(input, input.length / INPUT_COLUMNS), TOLERANCE * largest);
  }

  /** Returns how many weights it had to pack. */
  private static long launch() throws IOException {
    long before = ExecuTorchBackend.stats().misses;
    try (Module model = new Module("model.pte")) {
      runAndCompare(model);
    }
    return ExecuTorchBackend.stats().misses - before;
  }

  private static void assertLaunchFails(String cause) {
    assertThrows(IllegalStateException.class, BackendTest::launch);
    assertTrue(ExecuTorchBackend.lastError(), ExecuTorchBackend.lastError().contains(cause));
  }

  @Before
  public void nameACache() {
    cache = new File(folder.getRoot(), "weights \ud83e\udeb6.cache");
    ExecuTorchBackend.setCache(cache.getPath());
  }

  @After
  public void restoreDefaults() {
    ExecuTorchBackend.setProgress(null);
    ExecuTorchBackend.setMaxRunBytes(0);
    ExecuTorchBackend.setEngine(Session.Engine.AUTO);
    ExecuTorchBackend.setSkipChecksums(false);
  }

  @Test
  public void theSecondLaunchIsWarm() throws IOException {
    assertTrue(ExecuTorchBackend.isActive());
    ExecuTorchBackend.setEngine(Session.Engine.NATIVE);
    assertTrue(launch() > 0);
    ExecuTorchBackend.setSkipChecksums(true);
    assertEquals(0, launch());
    assertNull(ExecuTorchBackend.stats().fallbackReason);
    assertEquals(cache.length(), ExecuTorchBackend.cacheBytes());
  }

  @Test
  public void progressComesOnTheLoadingThreadAndReachesItsTotal() throws IOException {
    Thread loader = Thread.currentThread();
    List<long[]> reports = new ArrayList<>();
    ExecuTorchBackend.setProgress(
        (done, total) -> {
          assertSame(loader, Thread.currentThread());
          return reports.add(new long[] {done, total});
        });
    launch();
    long[] last = reports.get(reports.size() - 1);
    assertEquals(0, reports.get(0)[0]);
    assertTrue(last[1] > 0);
    assertEquals(last[1], last[0]);
  }

  @Test
  public void aListenerCancelsByReturningFalseOrThrowing() throws IOException {
    ExecuTorchBackend.setProgress((done, total) -> false);
    assertLaunchFails("cancelled");
    ExecuTorchBackend.setProgress(
        (done, total) -> {
          throw new UnsupportedOperationException("thrown on purpose");
        });
    assertLaunchFails("cancelled");
    ExecuTorchBackend.setProgress(null);
    assertTrue(launch() > 0);
  }

  @Test
  public void aLoadedModelOutlivesAllUpkeep() throws IOException {
    try (Module model = new Module("model.pte")) {
      runAndCompare(model);
      ExecuTorchBackend.releaseMemory();
      runAndCompare(model);
      ExecuTorchBackend.verifyCache();
      long full = ExecuTorchBackend.cacheBytes();
      ExecuTorchBackend.pruneCache(1);
      assertTrue(ExecuTorchBackend.cacheBytes() < full);
      ExecuTorchBackend.clearCache();
      ExecuTorchBackend.releaseMemory();
      runAndCompare(model);
    }
    assertTrue(launch() > 0);
  }

  @Test
  public void failuresNameTheirCause() {
    TareException refused = assertThrows(TareException.class, () -> ExecuTorchBackend.setCacheMaxBytes(-1));
    assertEquals(TareException.Status.BAD_ARGUMENT, refused.status());
    assertTrue(refused.getMessage(), refused.getMessage().contains("cache_max_bytes: '-1'"));
    ExecuTorchBackend.setMaxRunBytes(1);
    assertLaunchFails("past the limit of 1");
    ExecuTorchBackend.setCache(null);
    assertEquals(
        "no cache file has been named", assertThrows(TareException.class, ExecuTorchBackend::cacheBytes).getMessage());
  }
}
