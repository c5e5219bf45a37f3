package tare;

/** Hears each new token before its text, on the thread that asked for it. */
@FunctionalInterface
public interface TokenListener {
  /** Returning false or throwing ends the generation. */
  boolean onToken(NewToken token);
}
