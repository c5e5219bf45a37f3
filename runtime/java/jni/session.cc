// The native methods of Session.

#include "runtime/java/jni/context.h"
#include "runtime/java/jni/options.h"

namespace tare::jni {
namespace {

// A rank that is too high is kept, for C to refuse.
tare_shape ReadShape(ParcelReader& in) {
  const std::vector<size_t> extents = in.List([&] { return in.Size(); });
  tare_shape shape{.rank = extents.size()};
  std::copy_n(extents.begin(), std::min<size_t>(shape.rank, TARE_MAX_RANK), shape.dims);
  return shape;
}

}  // namespace

TARE_NATIVE(jlong, openSession, jlong context, jlong model, jbyteArray given, jobject on_progress) {
  return Open(env, tare_session_close, [&](tare_session** session) {
    ParcelReader in(env, given);
    Listener progress(env, on_progress);
    const tare_session_options options = ReadSessionOptions(in, progress);
    Check(tare_session_open(ContextOf(context), As<tare_model>(model), &options, session));
  });
}

TARE_NATIVE(void, closeSession, jlong session) { tare_session_close(As<tare_session>(session)); }

TARE_NATIVE(jbyteArray, ports, jlong session, jboolean inputs) {
  const auto port_at = [&](size_t index) {
    return (inputs ? tare_session_input : tare_session_output)(As<tare_session>(session), index);
  };
  return Answer(env, [&] { return Parcel::List(port_at, [](const tare_port* port) { return Parcel(*port); }); });
}

TARE_NATIVE(void, resize, jlong session, jbyteArray given) {
  Run(env, [&] {
    ParcelReader in(env, given);
    const std::vector<tare_shape> shapes = in.List([&] { return ReadShape(in); });
    Check(tare_session_resize(As<tare_session>(session), shapes.data(), shapes.size()));
  });
}

TARE_NATIVE(void, run, jlong handle, jbyteArray addresses, jobject /*buffers*/, jobject on_progress) {
  Run(env, [&] {
    ParcelReader in(env, addresses);
    const auto inputs = in.List([&] { return tare_input{in.Address(), in.Size()}; });
    const auto outputs = in.List([&] { return tare_output{in.Address(), in.Size()}; });
    auto* session = As<tare_session>(handle);
    Listener progress(env, on_progress);
    tare_session_watch_runs(session, progress.progress(), &progress);
    const tare_status status = tare_session_run(session, inputs.data(), inputs.size(), outputs.data(), outputs.size());
    tare_session_watch_runs(session, nullptr, nullptr);
    Check(status);
  });
}

TARE_NATIVE(void, reset, jlong session) {
  Run(env, [&] { Check(tare_session_reset(As<tare_session>(session))); });
}

TARE_NATIVE(jbyteArray, describeState, jlong session) {
  const tare_state_info& state = *tare_session_state(As<tare_session>(session));
  return Answer(env, [&] { return Parcel(state.buffers, state.max_bytes, state.positional); });
}

TARE_NATIVE(jlong, stateBytes, jlong session, jint tokens) {
  return tare_session_state_bytes(As<tare_session>(session), tokens);
}

TARE_NATIVE(jint, planSequence, jlong session, jint shared, jint length) {
  return tare_session_plan_sequence(As<tare_session>(session), shared, length);
}

TARE_NATIVE(void, saveState, jlong session, jbyteArray arguments) {
  Run(env, [&] {
    ParcelReader in(env, arguments);
    const char* path = in.Name();
    Check(tare_session_save_state(As<tare_session>(session), path, in.Bytes()));
  });
}

TARE_NATIVE(jbyteArray, restoreState, jlong session, jbyteArray path) {
  return Answer(env, [&] {
    tare_input note{};
    Check(tare_session_restore_state(As<tare_session>(session), ParcelReader(env, path).Name(), &note));
    return Parcel(note);
  });
}

}  // namespace tare::jni
