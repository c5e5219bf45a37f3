package tare;

import java.util.List;

/** A generated token. Log-probabilities are natural, and the model's own: before any sampling option or grammar. */
public final class NewToken {
  /** A token that could have come here. */
  public static final class Choice {
    public final int id;
    public final float logProbability;

    Choice(Parcel.Reader in) {
      id = in.getInt();
      logProbability = (float) in.getDouble();
    }
  }

  public final int id;

  /** NaN unless it was asked for. */
  public final float logProbability;

  /** UTF-8, which may be part of a character. */
  public final byte[] bytes;

  /** The likeliest tokens, best first. */
  public final List<Choice> top;

  NewToken(Parcel.Reader in) {
    id = in.getInt();
    logProbability = (float) in.getDouble();
    bytes = in.getBytes();
    top = in.getUnmodifiableList(Choice::new);
  }
}
