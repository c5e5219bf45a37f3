package tare;

/** A weight cache and a thread pool, for any number of models. Calls may overlap. */
public final class Context extends Handle {
  /** Zero and null mean the default. */
  public static final class Options {
    /** A path or a whole file's descriptor. By default weights are packed into memory. */
    public Source cache;

    public long cacheMaxBytes;
    public boolean skipChecksums;

    /** By default one for each performance core. */
    public int threads;
  }

  /** With a cache file at this path. */
  public Context(String cachePath) {
    super(Native.createContext(Source.path(cachePath), 0, false, 0), Native::closeContext);
  }

  public Context(Options options) {
    super(
        Native.createContext(options.cache, options.threads, options.skipChecksums, size(options.cacheMaxBytes)),
        Native::closeContext);
  }

  private static long size(long bytes) {
    if (bytes < 0) throw new IllegalArgumentException("a size cannot be negative");
    return bytes;
  }

  public int threads() {
    return get(Native::threads);
  }

  /** For {@code onTrimMemory}. Sessions get their memory back at their next run. */
  public void releaseMemory() {
    call(Native::releaseMemory);
  }

  /** Packs and syncs now, so that sessions open warm later. With no method named, it takes each in turn. */
  public void fillCache(Model model, Session.Options options) {
    byte[] method = Native.encode(options.method);
    call(context -> model.call(file -> Native.fillCache(context, file, method, options.engine.ordinal(), options.progress)));
  }

  public long cacheBytes() {
    return get(Native::cacheBytes);
  }

  /** Throws with a list of the damage, if there is any. */
  public void verifyCache() {
    call(Native::verifyCache);
  }

  /** Drops damaged and outdated entries, then the least recently used down to {@code maxBytes}, unless that is 0. */
  public void pruneCache(long maxBytes) {
    call(context -> Native.pruneCache(context, size(maxBytes)));
  }

  public void clearCache() {
    call(Native::clearCache);
  }
}
