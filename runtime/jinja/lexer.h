#pragma once

#include "runtime/jinja/value.h"

namespace tare::jinja {

struct Token {
  enum class Kind {
    kText,         // between tags
    kOutputBegin,  // {{
    kBlockBegin,   // {%
    kTagEnd,       // }} or %}
    kName,
    kOperator,
    kLiteral,  // a number or a string
    kEnd,
  };

  Kind kind;
  String spelling;  // of text, a name or an operator
  Value literal;
  size_t line;
};

// With Jinja's trim_blocks and lstrip_blocks, as transformers sets them. The last token is kEnd.
Vector<Token> Lex(std::string_view source);

}  // namespace tare::jinja
