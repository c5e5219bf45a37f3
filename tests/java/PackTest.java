import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import org.junit.Test;
import tare.Model;
import tare.PackOptions;
import tare.Session;
import tare.Tare;
import tare.TareContext;
import tare.TareException.Status;

public class PackTest extends Fixture {
  @Test
  public void aPackedModelRunsWithoutACacheAndUnpacksToItsSource() throws IOException {
    TareContext.Options onDemand = contextOptions();
    onDemand.createCacheOnDemand = true;
    List<Long> left = new ArrayList<>();
    PackOptions options = new PackOptions();
    options.progress = (done, total) -> left.add(total - done);
    try (TareContext context = new TareContext(onDemand);
        Model source = new Model(MODEL)) {
      source.pack(context, path("packed.tare"), options);
      assertTrue(left.get(0) > 0 && left.get(left.size() - 1) == 0);
      try (Model packed = new Model(path("packed.tare"));
          Session session = new Session(context, packed)) {
        packed.verify(context);
        assertRunsTheCase(session);
        assertEquals(session.stats().hits, packed.describe().packedEntries);
        assertEquals(session.stats().mappedBytes, packed.describe().packedEntryBytes);
        assertTrue(Tare.packTargets().contains(packed.describe().packedTarget));

        List<String> unpacked = List.of(path("source.pte"));
        assertFails(Status.CANCELLED, "cancelled", () -> packed.unpack(context, unpacked, (done, total) -> false));
        packed.unpack(context, unpacked);
      }
    }
    assertEquals(-1, Files.mismatch(Paths.get(MODEL), Paths.get(path("source.pte"))));
    assertFalse(cache().exists());
  }

  @Test
  public void packsForAnotherCpu() {
    PackOptions options = new PackOptions();
    options.target = "neon_dot";
    options.engine = Session.Engine.NATIVE;
    try (TareContext context = context();
        Model source = new Model(MODEL)) {
      source.pack(context, path("packed.tare"), options);
    }
    try (Model packed = new Model(path("packed.tare"))) {
      assertEquals("neon_dot", packed.describe().packedTarget);
    }
  }

  @Test
  public void verifyingFindsAChangedWeight() throws IOException {
    byte[] bytes = Files.readAllBytes(Paths.get(MODEL));
    bytes[bytes.length - 1] ^= 1;
    Files.write(Paths.get(path("changed.pte")), bytes);
    try (TareContext context = context();
        Model changed = new Model(path("changed.pte"))) {
      assertFails(Status.BAD_MODEL, EMOJI, () -> changed.verify(context));
    }
  }

  @Test
  public void aCancelledPackLeavesNoFile() {
    PackOptions options = new PackOptions();
    options.progress = (done, total) -> done == 0;
    try (TareContext context = new TareContext();
        Model source = new Model(MODEL)) {
      assertFails(Status.CANCELLED, "cancelled", () -> source.pack(context, path("packed.tare"), options));
    }
    assertArrayEquals(new String[0], folder.getRoot().list());
  }
}
