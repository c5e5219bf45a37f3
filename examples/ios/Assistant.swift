// Downloads a language model, imports it, and answers questions with it. docs/ios.md puts it into an app.

import Foundation
import TareImport

struct TareError: LocalizedError {
    let errorDescription: String?
}

private func check(_ status: tare_status) throws {
    if status != TARE_OK { throw TareError(errorDescription: String(cString: tare_last_error())) }
}

/// Call `load` and `reply` off the main thread, and one at a time.
final class Assistant: @unchecked Sendable {
    private var context: OpaquePointer?
    private var text: OpaquePointer?
    private var onPiece: (String) -> Void = { _ in }

    init(cache: URL) throws {
        try cache.path.withCString { path in
            var options = tare_context_options()
            options.struct_size = MemoryLayout.stride(ofValue: options)
            options.cache = tare_path(path)
            try check(tare_context_create(&options, &context))
        }
    }

    deinit {
        tare_text_close(text)
        tare_context_close(context)
    }

    /// Makes `file` from the GGUF file at `url`, unless an earlier launch did, and opens it.
    func load(from url: URL, to file: URL) async throws {
        if !FileManager.default.fileExists(atPath: file.path) {
            let (gguf, _) = try await URLSession.shared.download(from: url)
            defer { try? FileManager.default.removeItem(at: gguf) }
            try check(tare_import_model(context, gguf.path, file.path, nil, nil))  // it appears whole or not at all
        }
        var model: OpaquePointer?
        try file.path.withCString { path in try check(tare_model_open(tare_path(path), nil, 0, &model)) }
        defer { tare_model_close(model) }
        var options = tare_text_options()
        options.struct_size = MemoryLayout.stride(ofValue: options)
        options.context_limit = 2048
        try check(tare_text_open_with_options(context, model, &options, &text))
    }

    /// Gives the reply to `onPiece` as it comes.
    func reply(to question: String, onPiece: @escaping (String) -> Void) throws {
        var prompt = tare_tokens()
        try "user".withCString { role in
            try question.withCString { content in
                var message = tare_message()
                message.role = role
                message.content = tare_string(data: content, size: question.utf8.count)
                try check(tare_text_encode_chat(text, &message, 1, &prompt))
            }
        }
        self.onPiece = onPiece
        var options = tare_generate_options()
        options.struct_size = MemoryLayout.stride(ofValue: options)
        options.max_tokens = 256
        options.user = Unmanaged.passUnretained(self).toOpaque()
        options.on_text = { user, piece in
            let bytes = UnsafeRawBufferPointer(start: piece.data, count: piece.size)
            Unmanaged<Assistant>.fromOpaque(user!).takeUnretainedValue().onPiece(String(decoding: bytes, as: UTF8.self))
            return true
        }
        try check(tare_text_generate(text, prompt, &options, nil))
    }

    /// Any thread may call these two.
    func cancel() { tare_text_cancel(text) }
    func releaseMemory() { _ = tare_context_release_memory(context) }
}
