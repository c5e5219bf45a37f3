package tare;

/** What opening a session took. The fields are those of {@code tare_stats}. */
public final class Stats {
  public final long hits;
  public final long misses;
  public final long mappedBytes;
  public final long heapBytes;
  public final long sourceBytesRead;
  public final long sourceBytesHeld;
  public final long loadNanoseconds;

  /** Why the cache file did not serve every weight, or null. */
  public final String fallbackReason;

  Stats(long[] fields, String fallbackReason) {
    hits = fields[0];
    misses = fields[1];
    mappedBytes = fields[2];
    heapBytes = fields[3];
    sourceBytesRead = fields[4];
    sourceBytesHeld = fields[5];
    loadNanoseconds = fields[6];
    this.fallbackReason = fallbackReason;
  }
}
