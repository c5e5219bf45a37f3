package tare;

import java.nio.charset.StandardCharsets;
import java.util.Locale;
import org.pytorch.executorch.ExecuTorchRuntime;

/**
 * Tare's backend inside ExecuTorch's Android library. Models are still loaded and run through ExecuTorch's classes.
 *
 * <p>Options hold for all later loads of the process. Any calls may overlap, with each other and with loads and runs. A
 * failure is a {@link TareException}.
 */
public final class ExecuTorchBackend {
  /** Totals over every payload that this process has loaded. The fields are those of {@code tare_executorch_stats}. */
  public static final class Stats {
    private static final int NUMBER_COUNT = 8;

    public final long payloads;
    public final long hits;
    public final long misses;
    public final long mappedBytes;
    public final long heapBytes;
    public final long sourceBytesRead;
    public final long namedBytesRead;
    public final long sourceBytesHeld;

    /** Why the cache file last failed to serve every weight, or null. */
    public final String fallbackReason;

    private Stats() {
      long[] numbers = new long[NUMBER_COUNT];
      String reason = decode(nativeStats(numbers));
      payloads = numbers[0];
      hits = numbers[1];
      misses = numbers[2];
      mappedBytes = numbers[3];
      heapBytes = numbers[4];
      sourceBytesRead = numbers[5];
      namedBytesRead = numbers[6];
      sourceBytesHeld = numbers[7];
      fallbackReason = reason.isEmpty() ? null : reason;
    }
  }

  private static volatile Progress progress;

  static {
    ExecuTorchRuntime.getRuntime(); // loads libexecutorch.so, which holds the native methods below
  }

  private ExecuTorchBackend() {}

  /** Whether Tare runs XNNPACK payloads. With ExecuTorch's stock library it is false, and no other method works. */
  public static boolean isActive() {
    try {
      return nativeIsActive();
    } catch (UnsatisfiedLinkError stockLibrary) {
      return false;
    }
  }

  /** Why this thread's last failed load or run failed. ExecuTorch's own exception has only a code. */
  public static String lastError() {
    return decode(nativeLastError());
  }

  public static Stats stats() {
    return new Stats();
  }

  /** The weight cache file. With null, weights are packed into memory. */
  public static void setCache(String path) {
    setOption("cache", path == null ? "" : path);
  }

  /** 0 means no cap. */
  public static void setCacheMaxBytes(long bytes) {
    setOption("cache_max_bytes", Long.toString(bytes));
  }

  public static void setSkipChecksums(boolean skip) {
    setOption("skip_checksums", Boolean.toString(skip));
  }

  public static void setEngine(Session.Engine engine) {
    setOption("engine", engine.name().toLowerCase(Locale.ROOT));
  }

  /** Shapes that would need more working memory are refused. 0 means the default. */
  public static void setMaxRunBytes(long bytes) {
    setOption("max_run_bytes", Long.toString(bytes));
  }

  /**
   * Tells {@code listener} of each later load, on the thread that loads; null turns that off. For a model that is not
   * packed, the total grows during the load. If the listener throws, that is logged and the load is cancelled.
   */
  public static void setProgress(Progress listener) {
    progress = listener;
    nativeWatchLoads();
  }

  /** For {@code onTrimMemory}. Idle models give up their working memory and resident weights until their next run. */
  public static void releaseMemory() {
    check(nativeReleaseMemory());
  }

  /** The size of the cache file. */
  public static long cacheBytes() {
    long bytes = nativeCacheBytes();
    if (bytes < 0) check((int) -bytes);
    return bytes;
  }

  /** Reads every entry, and throws if any is damaged. */
  public static void verifyCache() {
    check(nativeVerifyCache());
  }

  /** Drops damaged and outdated entries, then the least recently used down to {@code maxBytes}, unless that is 0. */
  public static void pruneCache(long maxBytes) {
    if (maxBytes < 0) throw new IllegalArgumentException("maxBytes cannot be negative");
    check(nativePruneCache(maxBytes));
  }

  public static void clearCache() {
    check(nativeClearCache());
  }

  private static void setOption(String name, String value) {
    check(nativeSetOption(encode(name), encode(value)));
  }

  /** Called by jni.cc. */
  private static boolean report(long doneBytes, long totalBytes) {
    Progress listener = progress;
    return listener == null || listener.report(doneBytes, totalBytes);
  }

  private static void check(int status) {
    if (status != 0) throw new TareException(status, nativeLastError());
  }

  private static byte[] encode(String text) {
    if (text.indexOf('\0') >= 0) throw new IllegalArgumentException("a path cannot hold a NUL character");
    return (text + '\0').getBytes(StandardCharsets.UTF_8);
  }

  private static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  private static native boolean nativeIsActive();

  private static native byte[] nativeLastError();

  private static native byte[] nativeStats(long[] numbers);

  private static native int nativeSetOption(byte[] name, byte[] value);

  private static native void nativeWatchLoads();

  private static native int nativeReleaseMemory();

  private static native long nativeCacheBytes();

  private static native int nativeVerifyCache();

  private static native int nativePruneCache(long maxBytes);

  private static native int nativeClearCache();
}
