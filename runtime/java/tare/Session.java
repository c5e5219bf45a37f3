package tare;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** One method of a model, ready to run. */
public final class Session extends Runner {
  /** In the order of {@code tare_engine}. */
  public enum Engine {
    AUTO,
    XNNPACK,
    NATIVE
  }

  /** Zero and null mean the default. */
  public static class Options {
    /** By default "forward", or else the only one. */
    public String method;

    public Engine engine = Engine.AUTO;

    /** Times each node, at some cost in speed. */
    public boolean profile;

    /** Shapes that would need more working memory are refused. By default 16 GiB. */
    public long maxRunBytes;

    /** Of the load. */
    public Progress progress;

    final Parcel.Writer writeTo(Parcel.Writer out) {
      return out.putName(method).putLong(engine.ordinal()).putBoolean(profile).putSize("maxRunBytes", maxRunBytes);
    }
  }

  // For runs, and guarded by this. Callers get ports of their own, since they may change the arrays.
  private List<Port> inputPorts;
  private List<Port> outputPorts;

  public Session(TareContext context, Model model) {
    this(context, model, new Options());
  }

  /** Packs the weights that the cache lacks. */
  public Session(TareContext context, Model model, Options options) {
    super(open(context, model, options), Native::closeSession);
    callInTurn(this::readPorts);
  }

  // Compiled programs link to these two by their exact types.

  public Session(Context context, Model model) {
    this((TareContext) context, model);
  }

  public Session(Context context, Model model, Options options) {
    this((TareContext) context, model, options);
  }

  private static long open(TareContext context, Model model, Options options) {
    byte[] parcel = options.writeTo(new Parcel.Writer()).toBytes();
    return context.get(owner -> model.get(file -> Native.openSession(owner, file, parcel, options.progress)));
  }

  @Override
  long session(long pointer) {
    return pointer;
  }

  public List<Port> inputs() {
    return getInTurn(session -> ports(session, true));
  }

  public List<Port> outputs() {
    return getInTurn(session -> ports(session, false));
  }

  private static List<Port> ports(long session, boolean inputs) {
    return new Parcel.Reader(Native.ports(session, inputs)).getList(Port::new);
  }

  private void readPorts(long session) {
    inputPorts = ports(session, true);
    outputPorts = ports(session, false);
  }

  /** Sets the shapes of all inputs, and with them those of the outputs. A refusal leaves them as they were. */
  public void resize(long[]... shapes) {
    byte[] parcel = new Parcel.Writer().putList(Arrays.asList(shapes), (shape, out) -> out.putLongs(shape)).toBytes();
    callInTurn(
        session -> {
          Native.resize(session, parcel);
          readPorts(session);
        });
  }

  /**
   * Uses each buffer from its position on, and does not move it. A buffer is of its port's type, such as a {@code
   * FloatBuffer} for FP32, or it is a {@code ByteBuffer}, which for elements of several bytes must be in the machine's
   * order. Direct buffers in that order are not copied.
   *
   * <p>A run that {@code progress} or {@link #cancel} ends throws, and may leave the model's state half written.
   */
  public void run(Buffer[] inputs, Buffer[] outputs, Progress progress) {
    for (Buffer output : outputs) {
      if (output.isReadOnly()) throw new IllegalArgumentException("an output buffer is read-only");
    }
    callInTurn(
        session -> {
          List<PortBuffer> from = bind("input", inputPorts, inputs);
          List<PortBuffer> to = bind("output", outputPorts, outputs);
          Parcel.Writer addresses = new Parcel.Writer().putList(from, PortBuffer::writeTo);
          addresses.putList(to, PortBuffer::writeTo);
          from.forEach(PortBuffer::copyIn);
          Native.run(session, addresses.toBytes(), Arrays.asList(from, to), cancellable(progress));
          to.forEach(PortBuffer::copyOut);
        });
  }

  public void run(Buffer[] inputs, Buffer[] outputs) {
    run(inputs, outputs, null);
  }

  public void run(Buffer input, Buffer output) {
    run(new Buffer[] {input}, new Buffer[] {output}, null);
  }

  public void run(ByteBuffer[] inputs, ByteBuffer[] outputs) {
    run(inputs, outputs, null);
  }

  public void run(ByteBuffer input, ByteBuffer output) {
    run((Buffer) input, output);
  }

  private static List<PortBuffer> bind(String kind, List<Port> ports, Buffer[] buffers) {
    if (buffers.length != ports.size()) {
      throw new TareException(
          TareException.Status.BAD_ARGUMENT,
          "the model has " + ports.size() + " " + kind + "(s), but got " + buffers.length);
    }
    List<PortBuffer> bound = new ArrayList<>();
    for (int i = 0; i < buffers.length; ++i) {
      bound.add(new PortBuffer(kind + " " + i, ports.get(i), Objects.requireNonNull(buffers[i])));
    }
    return bound;
  }

  public StateInfo describeState() {
    return new StateInfo(new Parcel.Reader(getInTurn(Native::describeState)));
  }

  /** Puts the model's state, such as a KV cache, back as it was when the session was opened. */
  public void reset() {
    callInTurn(Native::reset);
  }

  /** The most memory that the state takes on the way to that many tokens. */
  public long stateBytes(int tokens) {
    Parcel.requireSize("tokens", tokens);
    return getInTurn(session -> Native.stateBytes(session, tokens));
  }

  /**
   * For an imported language model whose next runs bring it to {@code length} tokens, of which it has run the first
   * {@code shared}. Returns the position to run from, which is less if the model no longer keeps what that needs.
   */
  public int planSequence(int shared, int length) {
    Parcel.requireSize("shared", shared);
    Parcel.requireSize("length", length);
    return getInTurn(session -> Native.planSequence(session, shared, length));
  }

  /** The note is the caller's, or null. The file appears whole or not at all, and replaces only another saved state. */
  public void saveState(String path, byte[] note) {
    callInTurn(session -> Native.saveState(session, new Parcel.Writer().putName(path).putBytes(note).toBytes()));
  }

  /** Returns the note. Throws if the file is damaged, or was saved with other weights or kernels. */
  public byte[] restoreState(String path) {
    return new Parcel.Reader(getInTurn(session -> Native.restoreState(session, Parcel.ofName(path)))).getBytes();
  }

  /** From now on the timings are sums, over the runs since the latest such call. */
  public void sumTimings() {
    callInTurn(Native::sumTimings);
  }
}
