package tare;

import java.nio.charset.StandardCharsets;

/** A failure, with a message that names its cause. */
public final class TareException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** In the order of {@code tare_status}, after {@code TARE_OK}. */
  public enum Status {
    BAD_MODEL,
    UNSUPPORTED,
    NEEDS_HOST,
    BAD_ARGUMENT,
    IO_ERROR,
    OUT_OF_MEMORY,
    INTERNAL_ERROR,
    CANCELLED,
    CONTEXT_FULL
  }

  private final Status status;

  TareException(int status, byte[] message) {
    this(Status.values()[status - 1], new String(message, StandardCharsets.UTF_8));
  }

  TareException(Status status, String message) {
    super(message);
    this.status = status;
  }

  public Status status() {
    return status;
  }
}
