package tare;

/** Hears a reply as it grows, on the thread that asked for it. */
@FunctionalInterface
public interface TextListener {
  /** Gets whole characters, and nothing of a stop string. Returning false or throwing ends the generation. */
  boolean onText(String piece);
}
