// The native methods of Text that open it and look after its state.

#include "runtime/java/jni/context.h"
#include "runtime/java/jni/options.h"

namespace tare::jni {

TARE_NATIVE(jlong, openText, jlong context, jlong model, jbyteArray given, jobject on_progress) {
  return Open(env, tare_text_close, [&](tare_text** text) {
    ParcelReader in(env, given);
    Listener progress(env, on_progress);
    const tare_session_options session = ReadSessionOptions(in, progress);
    const tare_text_options options{
        .struct_size = sizeof(options), .session = &session, .tokenizer_path = in.Name(), .context_limit = in.Size()};
    Check(tare_text_open_with_options(ContextOf(context), As<tare_model>(model), &options, text));
  });
}

TARE_NATIVE(void, closeText, jlong text) { tare_text_close(As<tare_text>(text)); }

TARE_NATIVE(jlong, sessionOfText, jlong text) {
  return reinterpret_cast<jlong>(tare_text_describe(As<tare_text>(text))->session);
}

TARE_NATIVE(jbyteArray, describeText, jlong text) {
  const tare_text_info& info = *tare_text_describe(As<tare_text>(text));
  return Answer(env, [&] {
    return Parcel(info.vocabulary, info.context_limit, info.start_token, info.max_batch, info.stop_tokens);
  });
}

TARE_NATIVE(jbyteArray, textStats, jlong text) {
  const tare_text_stats& stats = *tare_text_get_stats(As<tare_text>(text));
  return Answer(env, [&] { return Parcel(stats.held_tokens, stats.state_bytes, stats.max_state_bytes); });
}

TARE_NATIVE(void, resetText, jlong text) { tare_text_reset(As<tare_text>(text)); }

TARE_NATIVE(void, saveTextState, jlong text, jbyteArray arguments) {
  Run(env, [&] {
    ParcelReader in(env, arguments);
    const char* path = in.Name();
    Check(tare_text_save_state(As<tare_text>(text), path, in.Bytes()));
  });
}

TARE_NATIVE(jbyteArray, restoreTextState, jlong text, jbyteArray path) {
  return Answer(env, [&] {
    const tare_restored_state* state = nullptr;
    Check(tare_text_restore_state(As<tare_text>(text), ParcelReader(env, path).Name(), &state));
    return Parcel(state->held_tokens, state->fallback_reason, state->note);
  });
}

}  // namespace tare::jni
