package tare;

/** The fixed facts of a language model. */
public final class TextInfo {
  /** Logits in a row. */
  public final int vocabulary;

  /** In tokens. */
  public final int contextLimit;

  /** What a text should begin with, or -1. */
  public final int startToken;

  /** The most tokens in one run of the model. */
  public final int maxBatch;

  public final int[] stopTokens;

  TextInfo(Parcel.Reader in) {
    vocabulary = in.getInt();
    contextLimit = in.getInt();
    startToken = in.getInt();
    maxBatch = in.getInt();
    stopTokens = in.getInts();
  }
}
