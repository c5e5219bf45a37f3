package org.pytorch.executorch;

/** Stands in for ExecuTorch's class of this name, for models from one float matrix to another. */
public final class Module implements AutoCloseable {
  private final long handle;

  public Module(String path) {
    ExecuTorchRuntime.getRuntime();
    handle = open(path);
  }

  public float[] forward(float[] input, int rows) {
    float[] output = run(handle, input, rows);
    if (output == null) throw new IllegalStateException("ExecuTorch failed");
    return output;
  }

  @Override
  public void close() {
    destroy(handle);
  }

  private static native long open(String path);

  private static native float[] run(long module, float[] input, int rows);

  private static native void destroy(long module);
}
