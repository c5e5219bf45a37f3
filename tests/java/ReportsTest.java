import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.Test;
import tare.AuditRow;
import tare.CacheInfo;
import tare.GraphInfo;
import tare.Model;
import tare.ModelInfo;
import tare.Session;
import tare.Source;
import tare.Stats;
import tare.Tare;
import tare.TareContext;
import tare.TareException.Status;
import tare.Timing;

/** Descriptions, the audit, timings and the log. Fields are checked against each other, to find a mix-up. */
public class ReportsTest extends Fixture {
  @Test
  public void theAuditAddsUpToTheStats() {
    try (TareContext context = context();
        Model model = new Model(MODEL)) {
      for (boolean warm : List.of(false, true)) {
        try (Session session = new Session(context, model)) {
          Stats stats = session.stats();
          List<AuditRow> used = session.audit().stream().filter(row -> !row.entryKey.isEmpty()).toList();
          Map<String, Long> entries = new HashMap<>();
          Map<Integer, Long> read = new HashMap<>();
          for (AuditRow row : used) {
            assertEquals(List.of(warm, true, false, 0L), List.of(row.hit, row.mapped, row.inModel, row.bytesHeld));
            assertTrue(row.bytes > 0 && !row.constant.isEmpty() && !row.entryKind.isEmpty());
            entries.put(row.entryKey, row.entryBytes);
            read.put(row.constantIndex, row.bytesRead);
          }
          assertEquals(warm ? stats.hits : stats.misses, entries.size());
          assertEquals(stats.mappedBytes, entries.values().stream().mapToLong(bytes -> bytes).sum());
          assertEquals(stats.sourceBytesRead, read.values().stream().mapToLong(bytes -> bytes).sum());
          assertEquals(warm, stats.namedBytesRead == 0);
          assertTrue(stats.peakSourceBytes <= stats.sourceBytesRead && stats.loadNanoseconds > 0);
          assertEquals(entries.size(), context.describeCache().entries);
        }
      }
    }
  }

  @Test
  public void timesEachNodeOfTheGraph() throws IOException {
    Session.Options options = new Session.Options();
    options.profile = true;
    options.engine = Session.Engine.XNNPACK;
    try (TareContext context = context();
        Model model = new Model(MODEL);
        Session session = new Session(context, model, options)) {
      session.sumTimings();
      assertRunsTheCase(session);
      GraphInfo graph = session.describeGraph();
      int operators = graph.operators.stream().mapToInt(operator -> operator.count).sum();
      assertEquals("one node is a reshape that moves no data", graph.nodes - 1, operators);
      assertTrue(graph.steps > 0 && graph.contextLimit == 0 && !graph.nativeKernels.isEmpty());

      long total = 0;
      for (Timing timing : session.timings()) {
        assertEquals(total, timing.startNanoseconds);
        assertEquals("xnnpack", timing.engine);
        assertTrue(timing.nodes, timing.nodes.contains(timing.kind));
        total += timing.nanoseconds;
      }
      assertEquals(total, session.kindTimings().stream().mapToLong(kind -> kind.nanoseconds).sum());
      assertEquals(session.timings().size(), session.kindTimings().stream().mapToInt(kind -> kind.count).sum());
      Timing last = session.timings().get(session.timings().size() - 1);
      assertArrayEquals(session.outputs().get(0).shape, last.outputs.get(0).shape);
      assertTrue(last.inputs.stream().anyMatch(operand -> operand.type.equals("qb4")));
    }
  }

  @Test
  public void describesAModelWithoutLoadingIt() {
    try (TareContext context = context();
        Model model = new Model(MODEL);
        Session session = new Session(context, model)) {
      ModelInfo info = model.describe();
      assertEquals(List.of(false, 1), List.of(info.hasTokenizer, info.sourceFiles));
      assertEquals(new File(MODEL).length(), info.sourceBytes);
      assertNull(info.packedTarget);
      assertArrayEquals(session.inputs().get(0).maxShape, model.inputs(null).get(0).maxShape);
      assertFails(Status.BAD_ARGUMENT, "backward", () -> model.inputs("backward"));
      assertTrue(Tare.version().matches("\\d+\\.\\d+\\.\\d+"));
    }
  }

  @Test
  public void logsWhyTheCacheFailedAndPassesOnWhatTheListenerThrows() throws IOException {
    List<String> lines = new ArrayList<>();
    TareContext.Options options = contextOptions();
    options.cache = Source.path(path("absent"));
    options.openExistingCache = true;
    options.log = (level, message) -> lines.add(level + " " + message);
    try (TareContext context = new TareContext(options);
        Model model = new Model(MODEL)) {
      System.gc();
      new Session(context, model).close();
    }
    assertTrue(lines.get(0), lines.get(0).startsWith("WARNING") && lines.get(0).contains(EMOJI + " absent"));
    assertTrue(lines.get(1), lines.get(1).startsWith("INFO loaded 'forward'"));

    Error thrown = new Error();
    options.log =
        (level, message) -> {
          throw thrown;
        };
    assertSame(thrown, assertThrows(Error.class, () -> new TareContext(options)));
  }

  @Test
  public void listsTheCachesDamage() throws IOException {
    try (TareContext context = context();
        Model model = new Model(MODEL)) {
      context.fillCache(model, new Session.Options());
      CacheInfo sound = context.inspectCache(true);
      assertEquals(List.of(), sound.damage);
      assertTrue(0 < sound.entryBytes && sound.entryBytes < sound.syncedBytes && sound.syncedBytes <= sound.fileBytes);
    }
    try (RandomAccessFile file = new RandomAccessFile(cache(), "rw")) {
      file.seek(file.length() / 2);
      file.writeBytes("damage".repeat(100));
    }
    try (TareContext context = context()) {
      String damage = context.inspectCache(true).damage.get(0);
      assertFails(Status.IO_ERROR, damage, context::verifyCache);
    }
  }
}
