package tare;

/** Where a constant ended up. It has a row for each cache entry that it went into. */
public final class AuditRow {
  public final String constant;

  /** Equal in the rows of one constant, since names may repeat. */
  public final int constantIndex;

  public final long bytes;
  public final long bytesRead;
  public final long bytesHeld;

  /** How many entries the load had stored when it let go of the source. */
  public final long releasedAfter;

  /** Empty if the constant is not used, as is {@link #entryKind}. */
  public final String entryKey;

  public final String entryKind;
  public final long entryBytes;
  public final boolean hit;
  public final boolean mapped;

  /** The entry is a packed model's own. */
  public final boolean inModel;

  AuditRow(Parcel.Reader in) {
    constant = in.getString();
    constantIndex = in.getInt();
    bytes = in.getLong();
    bytesRead = in.getLong();
    bytesHeld = in.getLong();
    releasedAfter = in.getLong();
    entryKey = in.getString();
    entryKind = in.getString();
    entryBytes = in.getLong();
    hit = in.getBoolean();
    mapped = in.getBoolean();
    inModel = in.getBoolean();
  }
}
