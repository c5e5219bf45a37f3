package tare;

/** The timings of one operator, added up. */
public final class KindTiming {
  public final String kind;
  public final int count;
  public final long nanoseconds;

  KindTiming(Parcel.Reader in) {
    kind = in.getString();
    count = in.getInt();
    nanoseconds = in.getLong();
  }
}
