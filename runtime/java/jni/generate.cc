// The native methods of Text that run the model, and those of Grammar.

#include "runtime/java/jni/call.h"

namespace tare::jni {
namespace {

// The three callbacks of a generation share one `user`.
struct GenerationListeners {
  Listener on_text;
  Listener on_token;
  Listener on_prompt_progress;
};

bool TellText(void* user, tare_string piece) {
  return static_cast<const GenerationListeners*>(user)->on_text.Tell([&] { return Parcel(piece); });
}

bool TellToken(void* user, const tare_new_token* token) {
  return static_cast<const GenerationListeners*>(user)->on_token.Tell([&] {
    const auto choice_fields = [](tare_token_choice choice) { return Parcel(choice.id, choice.log_probability); };
    return Parcel(token->id, token->log_probability, token->bytes,
                  Parcel::List(token->top, token->top_count, choice_fields));
  });
}

bool TellPromptProgress(void* user, uint64_t done, uint64_t total) {
  return static_cast<const GenerationListeners*>(user)->on_prompt_progress.Report(done, total);
}

// The options point into `stop_strings`.
tare_generate_options ReadGenerateOptions(ParcelReader& in, std::vector<tare_string>& stop_strings) {
  tare_generate_options options{.struct_size = sizeof(options)};
  options.max_tokens = in.Size();
  options.temperature = in.Double();
  options.seed = in.Long();
  options.flags |= in.Flag(TARE_GENERATE_RANDOM_SEED);
  options.top_k = in.Size();
  options.top_p = in.Double();
  options.min_p = in.Double();
  options.repeat_penalty = in.Double();
  options.repeat_window = in.Size();
  stop_strings = in.List([&] { return in.String(); });
  options.stop_strings = stop_strings.data();
  options.stop_string_count = stop_strings.size();
  options.flags |= in.Flag(TARE_GENERATE_LOG_PROBABILITIES);
  options.top_log_probabilities = in.Size();
  return options;
}

}  // namespace

TARE_NATIVE(jlong, compileGrammar, jlong text, jbyteArray source, jboolean is_json_schema) {
  return Open(env, tare_grammar_close, [&](tare_grammar** grammar) {
    const auto compile = is_json_schema ? tare_grammar_from_json_schema : tare_grammar_from_gbnf;
    Check(compile(As<tare_text>(text), ParcelReader(env, source).String(), grammar));
  });
}

TARE_NATIVE(void, closeGrammar, jlong grammar) { tare_grammar_close(As<tare_grammar>(grammar)); }

TARE_NATIVE(jfloatArray, logits, jlong text, jintArray tokens, jint rows) {
  jfloatArray copy = nullptr;
  Run(env, [&] {
    const float* logits = nullptr;
    Check(tare_text_logits(As<tare_text>(text), Tokens(env, tokens).get(), rows, &logits));
    const jsize length = ArrayLength(rows * tare_text_describe(As<tare_text>(text))->vocabulary);
    copy = env->NewFloatArray(length);
    if (copy != nullptr) env->SetFloatArrayRegion(copy, 0, length, logits);
  });
  return copy;
}

TARE_NATIVE(void, prefill, jlong text, jintArray tokens, jobject on_progress) {
  Run(env, [&] {
    Listener progress(env, on_progress);
    Check(tare_text_prefill(As<tare_text>(text), Tokens(env, tokens).get(), progress.progress(), &progress));
  });
}

TARE_NATIVE(jbyteArray, generate, jlong text, jintArray prompt, jbyteArray given, jlong grammar, jobject on_text,
            jobject on_token, jobject on_prompt_progress) {
  return Answer(env, [&] {
    ParcelReader in(env, given);
    std::vector<tare_string> stop_strings;
    tare_generate_options options = ReadGenerateOptions(in, stop_strings);
    options.grammar = As<tare_grammar>(grammar);
    GenerationListeners listeners{{env, on_text}, {env, on_token}, {env, on_prompt_progress}};
    options.user = &listeners;
    options.on_text = listeners.on_text.IfAny(TellText);
    options.on_token = listeners.on_token.IfAny(TellToken);
    options.on_prompt_progress = listeners.on_prompt_progress.IfAny(TellPromptProgress);

    const tare_generation* made = nullptr;
    Check(tare_text_generate(As<tare_text>(text), Tokens(env, prompt).get(), &options, &made));
    return Parcel(made->text, made->tokens, made->ending, made->stop_token, made->is_cut_short, made->seed,
                  made->reused_tokens, made->prompt_nanoseconds, made->decode_nanoseconds, made->decode_steps);
  });
}

TARE_NATIVE(void, cancelText, jlong text) { tare_text_cancel(As<tare_text>(text)); }

}  // namespace tare::jni
