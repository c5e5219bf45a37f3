package tare;

import java.util.List;
import java.util.Objects;

/** The calls that belong to no one object. docs/java.md is the guide to the package. */
public final class Tare {
  private Tare() {}

  /** Such as "0.1.0". */
  public static String version() {
    return new Parcel.Reader(Native.version()).getString();
  }

  /** Whether libtare_jni was built with what {@link Text} needs. */
  public static boolean hasText() {
    return Native.hasText();
  }

  /** Whether libtare_jni was built with what {@link #importModel} needs. */
  public static boolean hasImporter() {
    return Native.hasImporter();
  }

  static TareException builtWithout(String part, String buildOption) {
    return new TareException(
        TareException.Status.UNSUPPORTED,
        "libtare_jni was built without " + part + "; configure Tare with -D" + buildOption + "=ON");
  }

  /** The CPU families that a model can be packed for. */
  public static List<String> packTargets() {
    return new Parcel.Reader(Native.packTargets()).getList(Parcel.Reader::getString);
  }

  public static ImportReport importModel(TareContext context, String source, String output) {
    return importModel(context, source, output, new ImportOptions());
  }

  /**
   * Turns a GGUF file or a Hugging Face folder into a .tare file, which appears whole or not at all, and replaces only
   * another .tare file.
   */
  public static ImportReport importModel(TareContext context, String source, String output, ImportOptions options) {
    if (!hasImporter()) throw builtWithout("the importer", "TARE_BUILD_IMPORT");
    byte[] parcel = options.writeTo(new Parcel.Writer().putName(source).putName(output)).toBytes();
    byte[] report = context.get(owner -> Native.importModel(owner, parcel, options.progress));
    return new ImportReport(new Parcel.Reader(report));
  }

  /** Sets a field of whichever options have it from text, under its name in C, as in ("cache_max_bytes", "500M"). */
  public static void setOption(TareContext.Options context, Session.Options session, String name, String value) {
    changeOptions(context, session, Objects.requireNonNull(name), value);
  }

  /** The same for each variable such as TARE_CACHE_MAX_BYTES that is set and not empty. No other call reads them. */
  public static void setOptionsFromEnvironment(TareContext.Options context, Session.Options session) {
    changeOptions(context, session, null, null);
  }

  private static void changeOptions(TareContext.Options context, Session.Options session, String name, String value) {
    Parcel.Writer out = session.writeTo(context.writeTo(new Parcel.Writer())).putName(name).putName(value);
    Parcel.Reader in = new Parcel.Reader(Native.setOption(out.toBytes()));
    String newCache = in.getString(); // null if it has not changed, and empty for none
    if (newCache != null) context.cache = newCache.isEmpty() ? null : Source.path(newCache);
    context.cacheMaxBytes = getLimit(in);
    context.skipChecksums = in.getBoolean();
    context.threads = in.getInt();
    session.engine = Session.Engine.values()[in.getInt()];
    session.maxRunBytes = getLimit(in);
  }

  /** C's limits are unsigned. */
  private static long getLimit(Parcel.Reader in) {
    long bytes = in.getLong();
    return bytes < 0 ? Long.MAX_VALUE : bytes;
  }
}
