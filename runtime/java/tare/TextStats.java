package tare;

/** What a language model holds of the last sequence. */
public final class TextStats {
  /** Those that have been run, and need not be again. */
  public final int heldTokens;

  /** The most that their keys, values and other state take. */
  public final long stateBytes;

  /** The same at the context limit. */
  public final long maxStateBytes;

  TextStats(Parcel.Reader in) {
    heldTokens = in.getInt();
    stateBytes = in.getLong();
    maxStateBytes = in.getLong();
  }
}
