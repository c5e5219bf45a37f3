package tare;

/** What came of restoring a saved state. */
public final class RestoredState {
  public final int heldTokens;

  /** Why nothing was restored, or null. */
  public final String fallbackReason;

  /** The saved note if it is intact, even when the rest is stale. Otherwise empty. */
  public final byte[] note;

  RestoredState(Parcel.Reader in) {
    heldTokens = in.getInt();
    fallbackReason = in.getString();
    note = in.getBytes();
  }
}
