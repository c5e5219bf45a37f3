package tare;

/** Hears how much of a load's packing is done. Calls come one at a time, from any thread, and must not call Tare. */
public interface Progress {
  /** Returning false or throwing cancels the load. What was cached by then stays cached. */
  boolean report(long doneBytes, long totalBytes);
}
