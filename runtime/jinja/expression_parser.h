#pragma once

#include "runtime/jinja/lexer.h"
#include "runtime/jinja/syntax.h"

namespace tare::jinja {

// A place in a template's tokens, and the expressions that can be read there.
class ExpressionParser {
 public:
  explicit ExpressionParser(Vector<Token> tokens) : tokens_(std::move(tokens)) {}

  const Token& Peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  const Token& Take();
  // These match a name or an operator by its spelling.
  bool Sees(StringView spelling, size_t ahead = 0) const;
  bool Skip(StringView spelling);
  void Expect(StringView spelling);
  const Token& Expect(Token::Kind kind, std::string_view what);

  // One expression, or several with commas as a tuple. In `for` and `if`, a trailing `if` is not theirs.
  Expression ParseTuple(bool with_conditional = true);
  Expression ParseExpression();
  // Names to assign to.
  Expression ParseTarget();
  // After the opening parenthesis.
  Vector<Expression> ParseArguments();
  // After the bar.
  Expression ParseFilter(Expression value);

 private:
  [[noreturn]] void FailExpecting(std::string_view what) const;
  // Reads items with commas between them, up to and including `closing`.
  void ParseCommas(StringView closing, const std::function<void()>& parse_item);
  Expression ParseLogic(bool is_or);
  Expression ParseNot();
  Expression ParseComparisons();
  Expression ParseBinary(size_t precedence);
  Expression ParseUnary(bool with_filters);
  Expression ParsePrimary();
  Expression ParseLiteralOrName();
  Expression ParsePostfix(Expression value);
  Expression ParseSubscript(Expression value);
  Expression ParseTest(Expression value);

  Vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace tare::jinja
