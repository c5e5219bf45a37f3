package tare;

/** The buffers that a method keeps from one run to the next, such as a KV cache. */
public final class StateInfo {
  public final int buffers;

  /** They take memory only as they are written. */
  public final long maxBytes;

  /** Each is only written at indices, so a run may go back to an earlier position. */
  public final boolean positional;

  StateInfo(Parcel.Reader in) {
    buffers = in.getInt();
    maxBytes = in.getLong();
    positional = in.getBoolean();
  }
}
