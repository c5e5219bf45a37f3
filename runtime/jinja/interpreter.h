#pragma once

#include "runtime/jinja/syntax.h"

namespace tare::jinja {

// The output of a template.
String Interpret(const Block& statements, Dict variables);

}  // namespace tare::jinja
