package org.pytorch.executorch;

/** Stands in for ExecuTorch's class of this name, whose first use loads the native library. */
public final class ExecuTorchRuntime {
  static {
    System.loadLibrary("executorch_jni");
  }

  private ExecuTorchRuntime() {}

  public static ExecuTorchRuntime getRuntime() {
    return new ExecuTorchRuntime();
  }
}
