// Options by name, as text.

#include "runtime/options.h"

#include "runtime/api/boundary.h"

namespace tare::api {
namespace {

// Changes the caller's structs only if all went well.
template <typename Change>
tare_status ChangeOptions(tare_context_options* context, tare_session_options* session, const Change& change) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(context, "tare_context_options"));
    TARE_TRY(Require(session, "tare_session_options"));
    OptionSet options;
    TARE_ASSIGN(options.context, ReadStruct(context, "tare_context_options"));
    TARE_ASSIGN(options.session, ReadStruct(session, "tare_session_options"));
    TARE_TRY(change(options));
    TARE_TRY(WriteStruct(options.context, context, "tare_context_options"));
    return WriteStruct(options.session, session, "tare_session_options");
  });
}

}  // namespace
}  // namespace tare::api

using namespace tare;
using namespace tare::api;

const tare_option_info* tare_option(size_t index) { return OptionAt(index); }

tare_status tare_set_option(tare_context_options* context, tare_session_options* session, const char* name,
                            const char* value) {
  return ChangeOptions(context, session, [&](OptionSet& options) -> Status {
    TARE_TRY(Require(name, "the option's name"));
    TARE_TRY(Require(value, "the option's value"));
    return SetOption(options, name, value).In(name);
  });
}

tare_status tare_set_options_from_environment(tare_context_options* context, tare_session_options* session) {
  return ChangeOptions(context, session, SetOptionsFromEnvironment);
}
