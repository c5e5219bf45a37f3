package tare;

/** A conversation, through the model's chat template. */
public final class EncodedChat {
  public final int[] tokens;

  /** How many were left out for {@link ChatOptions#replyRoom}, from the user's first on. */
  public final int droppedMessages;

  EncodedChat(Parcel.Reader in) {
    tokens = in.getInts();
    droppedMessages = in.getInt();
  }
}
