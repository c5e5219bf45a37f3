package tare;

import java.util.Objects;

/** One turn of a conversation. No text in it ever becomes a special token. */
public final class ChatMessage {
  /** "system", "user", "assistant", "tool", or another that the chat template names. */
  public final String role;

  public final String content;

  /** A JSON object of further fields such as "tool_calls", or null. */
  public final String fields;

  public ChatMessage(String role, String content) {
    this(role, content, null);
  }

  public ChatMessage(String role, String content, String fields) {
    this.role = Objects.requireNonNull(role);
    this.content = Objects.requireNonNull(content);
    this.fields = fields;
  }

  public static ChatMessage system(String content) {
    return new ChatMessage("system", content);
  }

  public static ChatMessage user(String content) {
    return new ChatMessage("user", content);
  }

  public static ChatMessage assistant(String content) {
    return new ChatMessage("assistant", content);
  }

  void writeTo(Parcel.Writer out) {
    out.putName(role).putText(content).putText(fields);
  }
}
