#include <algorithm>

#include "runtime/jinja/expression_parser.h"

namespace tare::jinja {
namespace {

class StatementParser {
 public:
  explicit StatementParser(std::string_view source) : in_(Lex(source)) {}

  Block Run() && {
    try {
      return ParseBlock({});
    } catch (Failure& failure) {
      failure.line = in_.Peek().line;
      throw;
    }
  }

 private:
  using Kind = Statement::Kind;

  void EndTag() { in_.Expect(Token::Kind::kTagEnd, "the end of the tag"); }

  // Stops before one of the words in `ends`. Without any, reads to the end of the template.
  Block ParseBlock(std::initializer_list<StringView> ends) {
    const Budget::Level level;
    Block block;
    while (in_.Peek().kind != Token::Kind::kEnd) {
      const Token& token = in_.Take();
      Statement statement{.line = token.line};
      if (token.kind == Token::Kind::kText) {
        statement.value.literal = token.spelling;
      } else {
        if (token.kind == Token::Kind::kOutputBegin) {
          statement.value = in_.ParseTuple();
        } else if (std::ranges::any_of(ends, [&](StringView end) { return in_.Sees(end); })) {
          return block;
        } else {
          ParseTag(statement);
        }
        EndTag();
      }
      block.push_back(std::move(statement));
    }
    if (ends.size() != 0) Fail("'", ToUtf8(*ends.begin()), "' is missing");
    return block;
  }

  // From the end of the opening tag to just before one of `ends`.
  Block ParseBody(std::initializer_list<StringView> ends) {
    in_.Skip(U":");
    EndTag();
    return ParseBlock(ends);
  }

  Block ParseBodyThrough(StringView end) {
    Block body = ParseBody({end});
    in_.Take();
    return body;
  }

  void ParseTag(Statement& statement) {
    const StringView tag = in_.Expect(Token::Kind::kName, "a tag's name").spelling;
    if (tag == U"if") return ParseIf(statement);
    if (tag == U"for") return ParseFor(statement);
    if (tag == U"set") return ParseSet(statement);
    if (tag == U"macro" || tag == U"call") return ParseMacro(statement, /*is_call=*/tag == U"call");
    if (tag == U"filter") {
      statement.value = ParseFilters(in_.ParseFilter({.kind = Expression::Kind::kBlockText}));
      statement.body = ParseBodyThrough(U"endfilter");
    } else if (tag == U"generation") {  // transformers' mark on the assistant's text, for training
      statement.kind = Kind::kScope;
      statement.body = ParseBodyThrough(U"endgeneration");
    } else if (tag == U"break" || tag == U"continue") {
      statement.kind = tag == U"break" ? Kind::kBreak : Kind::kContinue;
    } else {
      Refuse("the tag '", ToUtf8(tag), "'");
    }
  }

  void ParseIf(Statement& statement) {
    statement.kind = Kind::kIf;
    do {
      Statement branch{.line = in_.Peek().line, .value = in_.ParseTuple(/*with_conditional=*/false)};
      branch.body = ParseBody({U"endif", U"elif", U"else"});
      statement.body.push_back(std::move(branch));
    } while (in_.Skip(U"elif"));
    if (in_.Take().spelling == U"else") statement.otherwise = ParseBodyThrough(U"endif");
  }

  void ParseFor(Statement& statement) {
    statement.kind = Kind::kFor;
    statement.target = in_.ParseTarget();
    in_.Expect(U"in");
    statement.value = in_.ParseTuple(/*with_conditional=*/false);
    if (in_.Skip(U"if")) statement.condition = in_.ParseExpression();
    if (in_.Sees(U"recursive")) Refuse("recursive loops");
    statement.body = ParseBody({U"endfor", U"else"});
    if (in_.Take().spelling == U"else") statement.otherwise = ParseBodyThrough(U"endfor");
  }

  void ParseSet(Statement& statement) {
    statement.kind = Kind::kSet;
    statement.target = in_.ParseTarget();
    if (in_.Skip(U"=")) {
      statement.value = in_.ParseTuple();
    } else {
      statement.value = ParseFilters({.kind = Expression::Kind::kBlockText});
      statement.body = ParseBodyThrough(U"endset");
    }
  }

  void ParseMacro(Statement& statement, bool is_call) {
    statement.kind = is_call ? Kind::kCallWith : Kind::kMacro;
    if (!is_call) statement.target = in_.ParseTarget();
    if (in_.Skip(U"(")) statement.parameters = in_.ParseArguments();
    for (const Expression& parameter : statement.parameters) {
      const bool is_name = parameter.kind == Expression::Kind::kVariable || parameter.kind == Expression::Kind::kNamed;
      if (!is_name) Fail("a parameter must be a name");
    }
    if (is_call) statement.value = in_.ParseExpression();
    if (is_call && statement.value.kind != Expression::Kind::kCall) Fail("expected a call");
    statement.body = ParseBodyThrough(is_call ? U"endcall" : U"endmacro");
  }

  Expression ParseFilters(Expression value) {
    while (in_.Skip(U"|")) value = in_.ParseFilter(std::move(value));
    return value;
  }

  ExpressionParser in_;
};

}  // namespace

Block Parse(std::string_view source) { return StatementParser(source).Run(); }

}  // namespace tare::jinja
