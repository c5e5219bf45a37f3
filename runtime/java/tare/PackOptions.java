package tare;

/** For {@link Model#pack}. */
public final class PackOptions {
  /** One of {@link Tare#packTargets}, such as "neon_dot". By default this CPU's family. */
  public String target;

  /** The one that sessions will ask for. */
  public Session.Engine engine = Session.Engine.AUTO;

  public Progress progress;

  Parcel.Writer writeTo(Parcel.Writer out) {
    return out.putName(target).putLong(engine.ordinal());
  }
}
