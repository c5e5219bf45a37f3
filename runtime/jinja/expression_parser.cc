#include "runtime/jinja/expression_parser.h"

#include <algorithm>

namespace tare::jinja {
namespace {

using enum Expression::Kind;

Expression Constant(Value value) { return {.literal = std::move(value)}; }

Expression Node(Expression::Kind kind, StringView name, Vector<Expression> operands) {
  Expression node{kind, String(name), std::move(operands)};
  for (const Expression& operand : node.operands) node.depth = std::max(node.depth, operand.depth + 1);
  Budget::CheckDepth(node.depth);
  return node;
}

// Moves them, which a list in braces would not.
template <typename... Operands>
Vector<Expression> Of(Operands... operands) {
  Vector<Expression> list;
  (list.push_back(std::move(operands)), ...);
  return list;
}

Vector<Expression> Prepend(Expression first, Vector<Expression> rest) {
  rest.insert(rest.begin(), std::move(first));
  return rest;
}

}  // namespace

const Token& ExpressionParser::Take() {
  const Token& token = Peek();
  ++next_;
  return token;
}

bool ExpressionParser::Sees(StringView spelling, size_t ahead) const {
  return Peek(ahead).kind != Token::Kind::kText && Peek(ahead).spelling == spelling;
}

bool ExpressionParser::Skip(StringView spelling) {
  if (!Sees(spelling)) return false;
  Take();
  return true;
}

void ExpressionParser::FailExpecting(std::string_view what) const {
  Fail("expected ", what, Peek().spelling.empty() ? "" : Concat(" before '", ToUtf8(Peek().spelling), "'"));
}

void ExpressionParser::Expect(StringView spelling) {
  if (!Skip(spelling)) FailExpecting(Concat("'", ToUtf8(spelling), "'"));
}

const Token& ExpressionParser::Expect(Token::Kind kind, std::string_view what) {
  if (Peek().kind != kind) FailExpecting(what);
  return Take();
}

void ExpressionParser::ParseCommas(StringView closing, const std::function<void()>& parse_item) {
  while (!Skip(closing)) {
    parse_item();
    if (!Sees(closing)) Expect(U",");
  }
}

Expression ExpressionParser::ParseTuple(bool with_conditional) {
  const auto parse_item = [&] { return with_conditional ? ParseExpression() : ParseLogic(/*is_or=*/true); };
  Expression first = parse_item();
  if (!Sees(U",")) return first;
  Vector<Expression> items = Of(std::move(first));
  while (Skip(U",") && Peek().kind != Token::Kind::kTagEnd && !Sees(U")")) items.push_back(parse_item());
  return Node(kTuple, {}, std::move(items));
}

Expression ExpressionParser::ParseTarget() {
  const Budget::Level level;
  Vector<Expression> items;
  do {
    if (Skip(U"(")) {
      items.push_back(ParseTarget());
      Expect(U")");
      continue;
    }
    items.push_back(Node(kVariable, Expect(Token::Kind::kName, "a name").spelling, {}));
    if (Skip(U".")) {
      items.back() = Node(kAttribute, Expect(Token::Kind::kName, "a name").spelling, Of(std::move(items.back())));
    }
  } while (Skip(U","));
  return items.size() == 1 ? std::move(items[0]) : Node(kTuple, {}, std::move(items));
}

Expression ExpressionParser::ParseExpression() {
  const Budget::Level level;
  Expression value = ParseLogic(/*is_or=*/true);
  while (Skip(U"if")) {
    Expression condition = ParseLogic(/*is_or=*/true);
    Expression otherwise = Skip(U"else") ? ParseExpression() : Constant({});
    value = Node(kConditional, {}, Of(std::move(condition), std::move(value), std::move(otherwise)));
  }
  return value;
}

Expression ExpressionParser::ParseLogic(bool is_or) {
  const auto parse_operand = [&] { return is_or ? ParseLogic(/*is_or=*/false) : ParseNot(); };
  Expression value = parse_operand();
  while (Skip(is_or ? U"or" : U"and")) value = Node(is_or ? kOr : kAnd, {}, Of(std::move(value), parse_operand()));
  return value;
}

Expression ExpressionParser::ParseNot() {
  const Budget::Level level;
  return Skip(U"not") ? Node(kNot, {}, Of(ParseNot())) : ParseComparisons();
}

Expression ExpressionParser::ParseComparisons() {
  constexpr std::array<StringView, 7> kOperators = {U"==", U"!=", U"<", U"<=", U">", U">=", U"in"};
  Vector<Expression> chain = Of(ParseBinary(0));
  while (true) {
    const bool is_negated = Sees(U"not") && Sees(U"in", 1);
    if (is_negated) Take();
    if (std::ranges::none_of(kOperators, [&](StringView name) { return Sees(name); })) break;
    const StringView name = Take().spelling;
    chain.push_back(Node(kNamed, is_negated ? U"not in" : name, Of(ParseBinary(0))));
  }
  return chain.size() == 1 ? std::move(chain[0]) : Node(kComparisons, {}, std::move(chain));
}

Expression ExpressionParser::ParseBinary(size_t precedence) {
  struct Operator {
    StringView name;
    size_t precedence;
  };
  constexpr Operator kOperators[] = {{U"+", 0}, {U"-", 0},  {U"~", 1}, {U"*", 2},
                                     {U"/", 2}, {U"//", 2}, {U"%", 2}, {U"**", 3}};
  const Budget::Level level;
  Expression value = ParseUnary(/*with_filters=*/true);
  while (true) {
    const Operator* next = std::ranges::find_if(kOperators, [&](const Operator& known) { return Sees(known.name); });
    if (next == std::end(kOperators) || next->precedence < precedence) return value;
    Take();
    value = Node(kBinary, next->name, Of(std::move(value), ParseBinary(next->precedence + 1)));
  }
}

Expression ExpressionParser::ParseUnary(bool with_filters) {
  const Budget::Level level;
  Expression value;
  if (Sees(U"-") || Sees(U"+")) {
    const StringView sign = Take().spelling;
    value = Node(kSign, sign, Of(ParseUnary(/*with_filters=*/false)));
  } else {
    value = ParsePostfix(ParsePrimary());
  }
  while (with_filters && (Sees(U"|") || Sees(U"is"))) {
    value = Take().spelling == U"|" ? ParseFilter(std::move(value)) : ParseTest(std::move(value));
  }
  return value;
}

Expression ExpressionParser::ParsePrimary() {
  Vector<Expression> items;
  if (Skip(U"(")) {
    Expression inner = Sees(U")") ? Node(kTuple, {}, {}) : ParseTuple();
    Expect(U")");
    return inner;
  }
  if (Skip(U"[")) {
    ParseCommas(U"]", [&] { items.push_back(ParseExpression()); });
    return Node(kList, {}, std::move(items));
  }
  if (!Skip(U"{")) return ParseLiteralOrName();
  ParseCommas(U"}", [&] {
    items.push_back(ParseExpression());
    Expect(U":");
    items.push_back(ParseExpression());
  });
  return Node(kDict, {}, std::move(items));
}

Expression ExpressionParser::ParseLiteralOrName() {
  if (Peek().literal.is_number()) return Constant(Take().literal);
  if (Peek().kind == Token::Kind::kLiteral) {
    String text;
    while (Peek().literal.is(Value::Type::kString)) text += Take().literal.string();
    return Constant(std::move(text));
  }
  if (Skip(U"true") || Skip(U"True")) return Constant(true);
  if (Skip(U"false") || Skip(U"False")) return Constant(false);
  if (Skip(U"none") || Skip(U"None")) return Constant(nullptr);
  return Node(kVariable, Expect(Token::Kind::kName, "an expression").spelling, {});
}

Expression ExpressionParser::ParsePostfix(Expression value) {
  while (true) {
    if (Skip(U"[")) {
      value = ParseSubscript(std::move(value));
    } else if (Skip(U"(")) {
      value = Node(kCall, {}, Prepend(std::move(value), ParseArguments()));
    } else if (!Skip(U".")) {
      return value;
    } else if (Peek().literal.is_integer()) {
      value = Node(kItem, {}, Of(std::move(value), Constant(Take().literal)));
    } else {
      value = Node(kAttribute, Expect(Token::Kind::kName, "an attribute").spelling, Of(std::move(value)));
    }
  }
}

Expression ExpressionParser::ParseSubscript(Expression value) {
  constexpr size_t kSliceOperands = 4;
  Vector<Expression> operands = Of(std::move(value), Sees(U":") ? Constant(nullptr) : ParseExpression());
  if (Skip(U"]")) return Node(kItem, {}, std::move(operands));
  while (operands.size() < kSliceOperands) {
    operands.push_back(Skip(U":") && !Sees(U":") && !Sees(U"]") ? ParseExpression() : Constant(nullptr));
  }
  Expect(U"]");
  return Node(kSlice, {}, std::move(operands));
}

Vector<Expression> ExpressionParser::ParseArguments() {
  Vector<Expression> arguments;
  ParseCommas(U")", [&] {
    const bool is_named = Peek().kind == Token::Kind::kName && Sees(U"=", 1);
    if (!is_named && !Sees(U"*") && !Sees(U"**")) return arguments.push_back(ParseExpression());
    const StringView name = Take().spelling;
    if (is_named) Take();
    arguments.push_back(Node(is_named ? kNamed : kSpread, name, Of(ParseExpression())));
  });
  return arguments;
}

Expression ExpressionParser::ParseFilter(Expression value) {
  const StringView name = Expect(Token::Kind::kName, "a filter").spelling;
  return Node(kFilter, name, Prepend(std::move(value), Skip(U"(") ? ParseArguments() : Of()));
}

Expression ExpressionParser::ParseTest(Expression value) {
  const bool is_negated = Skip(U"not");
  const StringView name = Expect(Token::Kind::kName, "a test").spelling;
  // One argument needs no parentheses.
  const bool sees_name = Peek().kind == Token::Kind::kName && !Sees(U"else") && !Sees(U"or") && !Sees(U"and");
  const bool sees_argument = sees_name || Peek().kind == Token::Kind::kLiteral || Sees(U"[") || Sees(U"{");
  Vector<Expression> arguments = Skip(U"(")      ? ParseArguments()
                                 : sees_argument ? Of(ParsePostfix(ParsePrimary()))
                                                 : Of();
  Expression test = Node(kTest, name, Prepend(std::move(value), std::move(arguments)));
  return is_negated ? Node(kNot, {}, Of(std::move(test))) : std::move(test);
}

}  // namespace tare::jinja
