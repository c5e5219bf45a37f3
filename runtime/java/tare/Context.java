package tare;

/** {@link TareContext} under a shorter name, for programs that do not also import Android's {@code Context}. */
public final class Context extends TareContext {
  public static final class Options extends TareContext.Options {}

  public Context() {}

  public Context(String cachePath) {
    super(cachePath);
  }

  public Context(Options options) {
    super(options);
  }
}
