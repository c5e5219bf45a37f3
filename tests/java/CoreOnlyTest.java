import static org.junit.Assert.assertFalse;

import java.io.IOException;
import org.junit.Test;
import tare.Model;
import tare.Session;
import tare.Tare;
import tare.TareContext;
import tare.TareException.Status;
import tare.Text;

/** On a libtare_jni that was built without the text library and the importer. */
public class CoreOnlyTest extends Fixture {
  @Test
  public void runsModelsAndNamesWhatIsMissing() throws IOException {
    assertFalse(Tare.hasText() || Tare.hasImporter());
    try (TareContext context = context();
        Model model = new Model(MODEL);
        Session session = new Session(context, model)) {
      assertRunsTheCase(session);
      assertFails(Status.UNSUPPORTED, "TARE_BUILD_TEXT", () -> new Text(context, model));
      assertFails(Status.UNSUPPORTED, "TARE_BUILD_IMPORT", () -> Tare.importModel(context, "in", path("out")));
    }
  }
}
