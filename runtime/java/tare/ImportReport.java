package tare;

import java.util.List;

/** What an import wrote. */
public final class ImportReport {
  /** The tensors that went from one encoding to one type. Errors are RMS, relative to the values. */
  public static final class Conversion {
    /** Such as "BF16" or "Q4_K". */
    public final String from;

    /** Such as "qb4". */
    public final String to;

    public final int tensors;
    public final long values;
    public final double relativeError;

    /** Of one tensor. */
    public final double worstError;

    /** Empty if no error was added. */
    public final String worstTensor;

    Conversion(Parcel.Reader in) {
      from = in.getString();
      to = in.getString();
      tensors = in.getInt();
      values = in.getLong();
      relativeError = in.getDouble();
      worstError = in.getDouble();
      worstTensor = in.getString();
    }
  }

  public final long fileBytes;

  /** Without one, the model takes token ids and no text. */
  public final boolean hasTokenizer;

  public final List<Conversion> conversions;

  ImportReport(Parcel.Reader in) {
    fileBytes = in.getLong();
    hasTokenizer = in.getBoolean();
    conversions = in.getUnmodifiableList(Conversion::new);
  }
}
