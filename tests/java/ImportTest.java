import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import tare.ImportOptions;
import tare.ImportReport;
import tare.Model;
import tare.Tare;
import tare.TareContext;
import tare.TareException.Status;

public class ImportTest extends LanguageFixture {
  @Test
  public void importsWithOptionsAndReports() throws IOException {
    List<Long> left = new ArrayList<>();
    ImportOptions options = new ImportOptions();
    options.weights = "qb4";
    options.unpacked = true;
    options.progress = (done, total) -> left.add(total - done);
    try (TareContext context = context()) {
      ImportReport report = Tare.importModel(context, checkpoint(), path("model.tare"), options);
      assertEquals(new File(path("model.tare")).length(), report.fileBytes);
      assertTrue(report.hasTokenizer && left.get(0) > 0 && left.get(left.size() - 1) == 0);
      ImportReport.Conversion matrices =
          report.conversions.stream().filter(row -> row.to.equals("qb4")).findAny().get();
      assertEquals("BF16", matrices.from);
      assertTrue(matrices.tensors < matrices.values && matrices.worstTensor.endsWith(".weight"));
      assertTrue(0 < matrices.relativeError && matrices.relativeError < matrices.worstError);
    }
    try (Model model = new Model(path("model.tare"))) {
      assertTrue(model.describe().hasTokenizer);
      assertNull(model.describe().packedTarget);
    }
  }

  @Test
  public void aFailedImportLeavesNoFile() throws IOException {
    String source = checkpoint();
    ImportOptions options = new ImportOptions();
    try (TareContext context = context()) {
      ThrowingRunnable attempt = () -> Tare.importModel(context, source, path("model.tare"), options);
      options.progress = (done, total) -> done == 0;
      assertFails(Status.CANCELLED, "cancelled", attempt);
      options.target = "abacus";
      assertFails(Status.BAD_ARGUMENT, "abacus", attempt);
    }
    assertFalse(new File(path("model.tare")).exists());
  }
}
