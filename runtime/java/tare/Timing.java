package tare;

import java.util.List;

/** A node's part in a run. A dynamic quantization is timed together with its consumers. */
public final class Timing {
  /** A tensor that the node read or wrote. */
  public static final class Operand {
    /** Such as "fp32" or "qb4". */
    public final String type;

    /** In memory order. */
    public final long[] shape;

    Operand(Parcel.Reader in) {
      type = in.getString();
      shape = in.getLongs();
    }
  }

  /** Such as "node 3 (linear)". */
  public final String nodes;

  /** The operator, such as "linear". */
  public final String kind;

  public final String engine;
  public final long nanoseconds;

  /** The time of the nodes before it. */
  public final long startNanoseconds;

  /** With the weights. */
  public final List<Operand> inputs;

  public final List<Operand> outputs;

  Timing(Parcel.Reader in) {
    nodes = in.getString();
    kind = in.getString();
    engine = in.getString();
    nanoseconds = in.getLong();
    startNanoseconds = in.getLong();
    inputs = in.getUnmodifiableList(Operand::new);
    outputs = in.getUnmodifiableList(Operand::new);
  }
}
