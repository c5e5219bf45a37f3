package tare;

/** For {@link Tare#importModel}. */
public final class ImportOptions {
  /** "qb4", "qb8" or "qc8". By default quantized matrices stay as they are, and floats get a mix of 4 to 8 bits. */
  public String weights;

  /** As in {@link PackOptions#target}. */
  public String target;

  /** Leaves the packing to the weight cache, so that the file suits every CPU. */
  public boolean unpacked;

  public Progress progress;

  Parcel.Writer writeTo(Parcel.Writer out) {
    return out.putName(weights).putName(target).putBoolean(unpacked);
  }
}
