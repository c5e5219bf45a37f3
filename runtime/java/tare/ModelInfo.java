package tare;

/** What a model file holds. */
public final class ModelInfo {
  public final boolean hasTokenizer;

  /** The model and its data files. For a packed model, those that it was made from. */
  public final int sourceFiles;

  public final long sourceBytes;

  /** The CPU family of a packed model, or else null. Empty if the file only bundles a program with its data files. */
  public final String packedTarget;

  public final long packedEntries;
  public final long packedEntryBytes;

  /** About how much a CPU of that family must still cache. */
  public final long deviceCacheBytes;

  ModelInfo(Parcel.Reader in) {
    hasTokenizer = in.getBoolean();
    sourceFiles = in.getInt();
    sourceBytes = in.getLong();
    packedTarget = in.getString();
    packedEntries = in.getLong();
    packedEntryBytes = in.getLong();
    deviceCacheBytes = in.getLong();
  }
}
