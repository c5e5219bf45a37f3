package tare;

import java.util.List;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/** What a {@link Session} and a {@link Text} share: a loaded model. Calls from several threads take turns. */
public abstract class Runner extends Handle {
  private boolean isInCall; // guarded by this
  private volatile boolean isCancelled;

  Runner(long pointer, LongConsumer closer) {
    super(pointer, closer);
  }

  /** The {@code tare_session} within the native object. */
  abstract long session(long pointer);

  final synchronized <T> T getInTurn(LongFunction<T> call) {
    if (isInCall) throw new IllegalStateException("a listener can only call cancel() on the object that calls it");
    isInCall = true;
    isCancelled = false;
    try {
      return get(call);
    } finally {
      isInCall = false;
    }
  }

  final void callInTurn(LongConsumer call) {
    getInTurn(returningNull(call));
  }

  boolean isCancelled() {
    return isCancelled;
  }

  /** Heeds {@link #cancel} as well as the caller's listener, which may be null. */
  final Progress cancellable(Progress progress) {
    return (done, total) -> !isCancelled() && (progress == null || progress.report(done, total));
  }

  /** Ends the call that is running the model, from any thread or listener. It does nothing to later calls. */
  public void cancel() {
    isCancelled = true;
  }

  private Parcel.Reader report(LongFunction<byte[]> ofSession) {
    return new Parcel.Reader(getInTurn(pointer -> ofSession.apply(session(pointer))));
  }

  /** What loading the model took. */
  public Stats stats() {
    return new Stats(report(Native::stats));
  }

  public GraphInfo describeGraph() {
    return new GraphInfo(report(Native::describeGraph));
  }

  /** Where each constant ended up. */
  public List<AuditRow> audit() {
    return report(Native::audit).getList(AuditRow::new);
  }

  /** Of a session's last run, or all of a text's last call. Empty without {@link Session.Options#profile}. */
  public List<Timing> timings() {
    return report(Native::timings).getList(Timing::new);
  }

  /** The timings added up by operator, in the order in which they first run. */
  public List<KindTiming> kindTimings() {
    return report(Native::kindTimings).getList(KindTiming::new);
  }
}
