// Downloads a language model, imports it, and chats with it. docs/android.md puts it into an app.

import java.io.File
import java.net.URI
import tare.ChatMessage
import tare.ChatOptions
import tare.Tare
import tare.TareContext
import tare.Text

/** Call `load` and `reply` off the main thread, and one at a time. */
class Assistant(cache: File) : AutoCloseable {
    private val context = TareContext(cache.path)
    private val messages = mutableListOf<ChatMessage>()
    @Volatile private var text: Text? = null

    /** Makes `model` from the GGUF file at `url`, unless an earlier launch did, and opens it. */
    fun load(url: String, model: File) {
        if (!model.exists()) {
            val gguf = File(model.path + ".gguf")
            try {
                URI(url).toURL().openStream().use { from -> gguf.outputStream().use { to -> from.copyTo(to) } }
                Tare.importModel(context, gguf.path, model.path) // it appears whole or not at all
            } finally {
                gguf.delete()
            }
        }
        text = Text(context, model.path, Text.Options().apply { contextLimit = 2048 })
    }

    /** Gives the reply to `onPiece` as it comes. */
    fun reply(question: String, onPiece: (String) -> Unit) {
        val text = checkNotNull(text) { "call load first" }
        messages += ChatMessage.user(question)
        val options = ChatOptions().apply { maxTokens = 256; replyRoom = 256 }
        val generation = text.chat(messages, options) { piece -> onPiece(piece); true }
        messages += ChatMessage.assistant(generation.text)
    }

    /** Any thread may call these two. */
    fun cancel() = text?.cancel()
    fun releaseMemory() = context.releaseMemory()

    override fun close() {
        text?.close()
        context.close()
    }
}
