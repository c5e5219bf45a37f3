package tare;

/** What opening a session took. The fields are those of {@code tare_stats}. */
public final class Stats {
  public final long hits;
  public final long misses;
  public final long mappedBytes;
  public final long heapBytes;
  public final long sourceBytesRead;
  public final long sourceBytesHeld;
  public final long peakSourceBytes;
  public final long hashedBytes;
  public final long namedBytesRead;
  public final long loadNanoseconds;

  /** Why the cache file did not serve every weight, or null. */
  public final String fallbackReason;

  Stats(Parcel.Reader in) {
    hits = in.getLong();
    misses = in.getLong();
    mappedBytes = in.getLong();
    heapBytes = in.getLong();
    sourceBytesRead = in.getLong();
    sourceBytesHeld = in.getLong();
    peakSourceBytes = in.getLong();
    hashedBytes = in.getLong();
    namedBytesRead = in.getLong();
    loadNanoseconds = in.getLong();
    fallbackReason = in.getString();
  }
}
