package tare;

/** A weight cache and a thread pool, for any number of models. Calls may overlap. */
public class TareContext extends Handle {
  /** Zero and null mean the default. */
  public static class Options {
    /** A path or a whole file's descriptor. By default weights are packed into memory. */
    public Source cache;

    /** By default there is no cap. */
    public long cacheMaxBytes;

    /** Cached weights are not read until a run needs them, and damage goes unnoticed. */
    public boolean skipChecksums;

    /** The caller's included. By default one for each performance core. */
    public int threads;

    /** A cache file that does not exist is made only once it is needed, which for a packed model may be never. */
    public boolean createCacheOnDemand;

    /** A cache file that does not exist is never made. For looking after one. */
    public boolean openExistingCache;

    public LogListener log;

    final Parcel.Writer writeTo(Parcel.Writer out) {
      Source.write(cache, out);
      return out.putSize("cacheMaxBytes", cacheMaxBytes)
          .putBoolean(skipChecksums)
          .putLong(threads)
          .putBoolean(createCacheOnDemand)
          .putBoolean(openExistingCache);
    }
  }

  /** With no cache file. */
  public TareContext() {
    this(new Options());
  }

  /** With a cache file at this path. */
  public TareContext(String cachePath) {
    this(withCacheAt(cachePath));
  }

  /** A cache that cannot be used is no error: weights go to memory, and the log says why. */
  public TareContext(Options options) {
    super(
        Native.createContext(options.writeTo(new Parcel.Writer()).toBytes(), relayTo(options.log)),
        Native::closeContext);
  }

  private static Options withCacheAt(String path) {
    Options options = new Options();
    options.cache = Source.path(path);
    return options;
  }

  private static Native.Listener relayTo(LogListener log) {
    if (log == null) return null;
    return arguments -> {
      Parcel.Reader in = new Parcel.Reader(arguments);
      log.log(LogListener.Level.values()[in.getInt()], in.getString());
      return true;
    };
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
    byte[] parcel = options.writeTo(new Parcel.Writer()).toBytes();
    call(context -> model.call(file -> Native.fillCache(context, file, parcel, options.progress)));
  }

  public long cacheBytes() {
    return describeCache().fileBytes;
  }

  public CacheInfo describeCache() {
    return inspectCache(false);
  }

  /** Finds damage in the weights only with {@code readEntries}. */
  public CacheInfo inspectCache(boolean readEntries) {
    return new CacheInfo(new Parcel.Reader(get(context -> Native.inspectCache(context, readEntries))));
  }

  /** Throws with a list of the damage, if there is any. */
  public void verifyCache() {
    call(Native::verifyCache);
  }

  /** Drops damaged and outdated entries, then the least recently used down to {@code maxBytes}, unless that is 0. */
  public void pruneCache(long maxBytes) {
    call(context -> Native.pruneCache(context, Parcel.requireSize("maxBytes", maxBytes)));
  }

  public void clearCache() {
    call(Native::clearCache);
  }
}
