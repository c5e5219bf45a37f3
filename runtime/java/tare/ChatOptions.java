package tare;

/** How a conversation becomes a prompt, besides how its reply is drawn. Zero and null mean the default. */
public final class ChatOptions extends GenerateOptions {
  /** Where the prompt ends, in the order of {@code tare_chat_end}. */
  public enum End {
    /** Where the assistant's next reply begins. */
    NEW_REPLY,
    /** Within the last message: a reply that the app has begun, or that was cut short. */
    CONTINUED,
    /** After the last message. */
    CLOSED
  }

  /** A JSON array of their definitions. */
  public String tools;

  /** A JSON object for the template, such as {"enable_thinking": false}. */
  public String variables;

  public End end = End.NEW_REPLY;

  /**
   * If not 0, the oldest turns are left out until a reply of this many tokens fits the context. The messages before the
   * user's first stay, and so does the last turn.
   */
  public int replyRoom;

  Parcel.Writer writeTemplateOptionsTo(Parcel.Writer out) {
    return out.putText(tools).putText(variables).putLong(end.ordinal()).putSize("replyRoom", replyRoom);
  }
}
