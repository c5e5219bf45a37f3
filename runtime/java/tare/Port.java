package tare;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** An input or an output, as it was when the session was asked. */
public final class Port {
  /** In the order of {@code tare_type}. */
  public enum Type {
    FP32,
    FP16,
    BF16,
    INT32,
    INT64,
    QINT8,
    QUINT8,
    QINT32,
    // No port has one of these seven: they are for weights, and for values inside a graph.
    QC8,
    QC32,
    QC4,
    QB4,
    QD8,
    QH4,
    QB8,
    BOOL,
    FP64,
    INT16
  }

  public final Type type;
  public final long bytes;
  public final float scale;
  public final int zeroPoint;

  /** Bit i: axis i of an input may be shorter than in {@link #maxShape}. */
  public final int dynamicAxes;

  public final long[] shape;
  public final long[] maxShape;

  /** The axes as they lie in the buffer: 0, 1, 2, ... unless the model is channels-last. */
  public final long[] dimOrder;

  private ByteBuffer scratch;

  Port(Parcel.Reader in) {
    type = Type.values()[in.getInt()];
    bytes = in.getLong();
    scale = (float) in.getDouble();
    zeroPoint = in.getInt();
    dynamicAxes = in.getInt();
    shape = in.getLongs();
    maxShape = in.getLongs();
    dimOrder = in.getLongs();
  }

  /** A direct buffer of this size, in the machine's byte order. */
  public ByteBuffer allocate() {
    return ByteBuffer.allocateDirect(Math.toIntExact(bytes)).order(ByteOrder.nativeOrder());
  }

  /** For the runs whose buffers must be copied, so that each does not allocate anew. */
  ByteBuffer scratch() {
    if (scratch == null) scratch = allocate();
    return scratch;
  }
}
