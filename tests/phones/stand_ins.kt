// As much of Android and of ExecuTorch's library as the manual's Kotlin uses, so that it can be compiled without them.
// check_kotlin.py makes a file of each package.

package android.os
class Bundle
class ParcelFileDescriptor(val fd: Int)

package android.content.res
abstract class AssetFileDescriptor(
    val parcelFileDescriptor: android.os.ParcelFileDescriptor,
    val startOffset: Long,
    val length: Long,
) : java.io.Closeable
interface AssetManager {
    fun openFd(name: String): AssetFileDescriptor
}

package android.widget
class TextView(activity: android.app.Activity) {
    var fitsSystemWindows = false
    fun append(text: CharSequence) {}
}

package android.app
open class Activity {
    lateinit var assets: android.content.res.AssetManager
    lateinit var codeCacheDir: java.io.File
    lateinit var noBackupFilesDir: java.io.File
    fun setContentView(view: android.widget.TextView) {}
    fun runOnUiThread(action: Runnable) {}
    protected open fun onCreate(state: android.os.Bundle?) {}
    protected open fun onDestroy() {}
    open fun onTrimMemory(level: Int) {}
}

package org.pytorch.executorch
class Module {
    fun loadMethod(name: String) {}

    companion object {
        const val LOAD_MODE_MMAP = 1
        fun load(path: String, mode: Int) = Module()
    }
}
