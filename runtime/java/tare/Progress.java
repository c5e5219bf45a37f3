package tare;

/** Hears how much of a call's work is done. Calls come one at a time, from any thread, and must not call Tare. */
@FunctionalInterface
public interface Progress {
  /**
   * The unit is bytes for loading, packing and importing, steps for a run, and tokens for a prompt. Returning false or
   * throwing cancels the call. What a load had cached by then stays cached.
   */
  boolean report(long done, long total);
}
