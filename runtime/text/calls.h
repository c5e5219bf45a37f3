#pragma once

// The text library runs models through the public API.

#include "backend/base/status.h"
#include "tare/tare.hpp"

namespace tare::text {

inline Status StatusOf(const Expected<>& outcome) {
  return {static_cast<Code>(outcome.error().status), outcome.error().message};
}

inline Result<Session> OpenSession(tare_context* context, const tare_model* model,
                                   const tare_session_options* options) {
  tare_session* session = nullptr;
  TARE_TRY(StatusOf(Expected<>(tare_session_open(context, model, options, &session))));
  return Session(session);
}

}  // namespace tare::text
