// Runs a model with one fp32 input and one fp32 output, as run_model.c does.
//
//   java -cp build/lib/tare.jar -Djava.library.path=build/lib examples/RunModel.java MODEL CACHE

import java.nio.ByteBuffer;
import java.util.Locale;
import tare.Model;
import tare.Port;
import tare.Session;
import tare.TareContext;

public class RunModel {
  public static void main(String[] arguments) {
    try (TareContext context = new TareContext(arguments[1]);
        Model model = new Model(arguments[0]);
        Session session = new Session(context, model)) {
      System.out.printf("%d hits, %d misses%n", session.stats().hits, session.stats().misses);

      Port port = session.inputs().get(0);
      long[] shape = port.maxShape;
      if ((port.dynamicAxes & 1) != 0) shape[0] = 1; // a batch of one, if the first axis may vary
      session.resize(shape);

      ByteBuffer x = session.inputs().get(0).allocate();
      ByteBuffer y = session.outputs().get(0).allocate();
      for (int at = 0; at < x.capacity(); at += Float.BYTES) x.putFloat(at, 1);
      session.run(x, y);
      System.out.printf(Locale.ROOT, "y[0] = %.4f%n", y.getFloat(0));
    }
  }
}
