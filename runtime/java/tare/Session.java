package tare;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** One method of a model, ready to run. Calls from several threads take turns. */
public final class Session extends Handle {
  /** In the order of {@code tare_engine}. */
  public enum Engine {
    AUTO,
    XNNPACK,
    NATIVE
  }

  public static final class Options {
    /** By default "forward", or else the only one. */
    public String method;

    public Engine engine = Engine.AUTO;
    public Progress progress;
  }

  public Session(Context context, Model model) {
    this(context, model, new Options());
  }

  /** Packs the weights that the cache lacks. */
  public Session(Context context, Model model, Options options) {
    super(open(context, model, options), Native::closeSession);
  }

  private static long open(Context context, Model model, Options options) {
    byte[] method = Native.encode(options.method);
    return context.get(
        owner -> model.get(file -> Native.openSession(owner, file, method, options.engine.ordinal(), options.progress)));
  }

  public List<Port> inputs() {
    return ports(true);
  }

  public List<Port> outputs() {
    return ports(false);
  }

  private synchronized List<Port> ports(boolean input) {
    return get(
        session -> {
          List<Port> ports = new ArrayList<>();
          for (long[] fields; (fields = Native.port(session, input, ports.size())) != null; ) ports.add(new Port(fields));
          return ports;
        });
  }

  /** Sets the shapes of all inputs, and with them those of the outputs. A refusal leaves them as they were. */
  public synchronized void resize(long[]... shapes) {
    long[][] copies = new long[shapes.length][];
    for (int i = 0; i < shapes.length; ++i) copies[i] = shapes[i].clone();
    call(session -> Native.resize(session, copies));
  }

  /** Uses direct buffers from their positions on, and does not move them. */
  public synchronized void run(ByteBuffer[] inputs, ByteBuffer[] outputs) {
    for (ByteBuffer output : outputs) {
      if (output.isReadOnly()) throw new IllegalArgumentException("an output buffer is read-only");
    }
    call(session -> Native.run(session, remaining(inputs), remaining(outputs)));
  }

  public void run(ByteBuffer input, ByteBuffer output) {
    run(new ByteBuffer[] {input}, new ByteBuffer[] {output});
  }

  /** Puts the model's state, such as a KV cache, back as it was when the session was opened. */
  public synchronized void reset() {
    call(Native::reset);
  }

  private static ByteBuffer[] remaining(ByteBuffer[] buffers) {
    ByteBuffer[] slices = new ByteBuffer[buffers.length];
    for (int i = 0; i < buffers.length; ++i) slices[i] = Native.remaining(buffers[i]);
    return slices;
  }

  public synchronized Stats stats() {
    return get(session -> new Stats(Native.stats(session), Native.decode(Native.fallbackReason(session))));
  }
}
