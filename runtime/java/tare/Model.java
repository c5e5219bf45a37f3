package tare;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** An open .tare or .pte file. Sessions keep nothing of it, so close it once they are open. Calls may overlap. */
public final class Model extends Handle {
  private final List<Source> files; // keeps their buffers alive

  public Model(String path) {
    this(Source.path(path));
  }

  /** {@code dataFiles} are the .ptd files of a .pte, if it has any. */
  public Model(Source file, Source... dataFiles) {
    this(join(file, dataFiles));
  }

  private Model(List<Source> files) {
    super(Native.openModel(new Parcel.Writer().putList(files, Source::write).toBytes()), Native::closeModel);
    this.files = files;
  }

  private static List<Source> join(Source first, Source[] rest) {
    List<Source> all = new ArrayList<>();
    all.add(Objects.requireNonNull(first));
    for (Source source : rest) all.add(Objects.requireNonNull(source));
    return all;
  }

  public List<String> methods() {
    return new Parcel.Reader(get(Native::methods)).getList(Parcel.Reader::getString);
  }

  public ModelInfo describe() {
    return new ModelInfo(new Parcel.Reader(get(Native::describeModel)));
  }

  /** As the model declares them, without loading a weight. Null is the default method. */
  public List<Port> inputs(String method) {
    return new Parcel.Reader(get(model -> Native.modelInputs(model, Parcel.ofName(method)))).getList(Port::new);
  }

  public void pack(TareContext context, String path) {
    pack(context, path, new PackOptions());
  }

  /**
   * Writes the model and its data files as one packed file: an ExecuTorch program if {@code path} ends in ".pte". On
   * success the file is whole and synced, so the source may be deleted. Until then {@code path} is left as it was.
   */
  public void pack(TareContext context, String path, PackOptions options) {
    byte[] parcel = options.writeTo(new Parcel.Writer().putName(path)).toBytes();
    context.call(owner -> call(model -> Native.pack(owner, model, parcel, options.progress)));
  }

  public void unpack(TareContext context, List<String> paths) {
    unpack(context, paths, null);
  }

  /**
   * Writes the files that a packed model was made from: the model, and then each data file. One path that does not end
   * in ".pte" gets all of them in one file.
   */
  public void unpack(TareContext context, List<String> paths, Progress progress) {
    byte[] parcel = new Parcel.Writer().putList(paths, (path, out) -> out.putName(path)).toBytes();
    context.call(owner -> call(model -> Native.unpack(owner, model, parcel, progress)));
  }

  /** Throws if a byte of a packed model has changed. Of another model, it checks the weights that have a digest. */
  public void verify(TareContext context) {
    context.call(owner -> call(model -> Native.verifyModel(owner, model)));
  }
}
