package tare;

/** A reply, and how it came about. */
public final class Generation {
  /** In the order of {@code tare_ending}. */
  public enum Ending {
    STOP_TOKEN,
    MAX_TOKENS,
    CONTEXT_FULL,
    /** A listener returned false. */
    CALLBACK,
    STOP_STRING,
    CANCELLED,
    /** The grammar lets nothing more follow. */
    GRAMMAR
  }

  /** All that the {@link TextListener} got. */
  public final String text;

  /** The new ones, without the stop token. */
  public final int[] tokens;

  public final Ending ending;

  /** The one that ended it, or -1. */
  public final int stopToken;

  /** It ended before its grammar did, so the text need not be valid. */
  public final boolean isCutShort;

  /** The one that was used. */
  public final long seed;

  /** Those of the prompt that were not run again. */
  public final int reusedTokens;

  /** Until the first new token. */
  public final long promptNanoseconds;

  /** From then on. */
  public final long decodeNanoseconds;

  /** Runs of the model in that time. */
  public final int decodeSteps;

  /** Of a chat: see {@link EncodedChat#droppedMessages}. */
  public final int droppedMessages;

  Generation(Parcel.Reader in, int droppedMessages) {
    text = in.getString();
    tokens = in.getInts();
    ending = Ending.values()[in.getInt()];
    stopToken = in.getInt();
    isCutShort = in.getBoolean();
    seed = in.getLong();
    reusedTokens = in.getInt();
    promptNanoseconds = in.getLong();
    decodeNanoseconds = in.getLong();
    decodeSteps = in.getInt();
    this.droppedMessages = droppedMessages;
  }
}
