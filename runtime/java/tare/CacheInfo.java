package tare;

import java.util.List;

/** What a cache file holds. */
public final class CacheInfo {
  public final long fileBytes;
  public final long entries;
  public final long entryBytes;

  /** How much of the file would outlast a power loss. */
  public final long syncedBytes;

  /** Of the file in use, or empty if that is a descriptor. */
  public final String path;

  /** Each fault that was found. */
  public final List<String> damage;

  CacheInfo(Parcel.Reader in) {
    fileBytes = in.getLong();
    entries = in.getLong();
    entryBytes = in.getLong();
    syncedBytes = in.getLong();
    path = in.getString();
    damage = in.getUnmodifiableList(Parcel.Reader::getString);
  }
}
