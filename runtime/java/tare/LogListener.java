package tare;

/** Hears a context's log on the thread that called Tare, so on several at once if calls overlap. */
@FunctionalInterface
public interface LogListener {
  /** In the order of {@code tare_log_level}. */
  enum Level {
    INFO,
    WARNING
  }

  void log(Level level, String message);
}
