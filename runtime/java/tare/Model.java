package tare;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** An open .tare or .pte file. Sessions keep nothing of it, so close it once they are open. */
public final class Model extends Handle {
  private final Source[] files; // keeps their buffers alive

  public Model(String path) {
    this(Source.path(path));
  }

  /** {@code dataFiles} are the .ptd files of a .pte, if it has any. */
  public Model(Source file, Source... dataFiles) {
    this(join(file, dataFiles));
  }

  private Model(Source[] files) {
    super(Native.openModel(files), Native::closeModel);
    this.files = files;
  }

  private static Source[] join(Source first, Source[] rest) {
    Source[] all = new Source[1 + rest.length];
    for (int i = 0; i < all.length; ++i) all[i] = Objects.requireNonNull(i == 0 ? first : rest[i - 1]);
    return all;
  }

  public List<String> methods() {
    return get(
        model -> {
          List<String> names = new ArrayList<>();
          for (byte[] name; (name = Native.method(model, names.size())) != null; ) names.add(Native.decode(name));
          return names;
        });
  }
}
