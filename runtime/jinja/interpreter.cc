#include "runtime/jinja/interpreter.h"

#include <list>

#include "runtime/jinja/builtins.h"
#include "runtime/jinja/operators.h"
#include "runtime/jinja/printing.h"

namespace tare::jinja {
namespace {

// The variables of the template, of one pass through a loop, or of one call of a macro. `if` has none of its own.
struct Scope {
  std::shared_ptr<Scope> outer;
  Dict variables;
};

using SharedScope = std::shared_ptr<Scope>;

SharedScope NestedScope(SharedScope outer) { return std::make_shared<Scope>(Scope{std::move(outer)}); }

class Interpreter {
 public:
  String Capture(const Block& block, const SharedScope& scope) {
    String out;
    if (Run(block, scope, out) != Flow::kNext) Refuse("'break' or 'continue' outside a loop's own body");
    return out;
  }

 private:
  enum class Flow { kNext, kBreak, kContinue };

  Flow Run(const Block& block, const SharedScope& scope, String& out) {
    const Budget::Level level;
    for (const Statement& statement : block) {
      try {
        if (const Flow flow = Run(statement, scope, out); flow != Flow::kNext) return flow;
      } catch (Failure& failure) {
        if (failure.line == 0) failure.line = statement.line;
        throw;
      }
    }
    return Flow::kNext;
  }

  Flow Run(const Statement& statement, const SharedScope& scope, String& out) {
    using enum Statement::Kind;
    switch (statement.kind) {
      case kOutput:
        out += Str(EvaluateWithBody(statement, scope));
        break;
      case kSet:
        Assign(statement.target, EvaluateWithBody(statement, scope), scope);
        break;
      case kIf:
        for (const Statement& branch : statement.body) {
          if (IsTrue(Evaluate(branch.value, scope))) return Run(branch.body, scope, out);
        }
        return Run(statement.otherwise, scope, out);
      case kFor:
        return RunLoop(statement, scope, out);
      case kMacro:
        Assign(statement.target, MakeMacro(statement, scope), scope);
        break;
      case kCallWith: {
        Arguments arguments = EvaluateArguments(statement.value, scope);
        SetEntry(arguments.named, U"caller", MakeMacro(statement, scope));
        out += Str(Evaluate(statement.value.operands[0], scope).function()(arguments));
        break;
      }
      case kScope:
        return Run(statement.body, NestedScope(scope), out);
      case kBreak:
        return Flow::kBreak;
      case kContinue:
        return Flow::kContinue;
    }
    return Flow::kNext;
  }

  Value EvaluateWithBody(const Statement& statement, const SharedScope& scope) {
    // It is the innermost first operand, so nothing runs before it is read.
    block_text_ = statement.body.empty() ? String() : Capture(statement.body, NestedScope(scope));
    return Evaluate(statement.value, scope);
  }

  Flow RunLoop(const Statement& statement, const SharedScope& scope, String& out) {
    const auto scope_of = [&](const Value& item) {
      SharedScope inner = NestedScope(scope);
      Assign(statement.target, item, inner);
      return inner;
    };
    List chosen = Items(Evaluate(statement.value, scope));
    if (statement.condition) {
      std::erase_if(chosen, [&](const Value& item) { return !IsTrue(Evaluate(*statement.condition, scope_of(item))); });
    }
    const Value items = std::move(chosen);
    bool finished_a_pass = false;  // Jinja runs `else` if none reached the end of the body
    for (size_t i = 0; i < Length(items); ++i) {
      const SharedScope inner = scope_of(items.sequence().items[i]);
      SetEntry(inner->variables, U"loop", Value(Loop{items, i}));
      const Flow flow = Run(statement.body, inner, out);
      if (flow == Flow::kBreak) break;
      finished_a_pass = finished_a_pass || flow == Flow::kNext;
    }
    return finished_a_pass ? Flow::kNext : Run(statement.otherwise, NestedScope(scope), out);
  }

  void Assign(const Expression& target, const Value& value, const SharedScope& scope) {
    if (target.kind == Expression::Kind::kVariable) return SetEntry(scope->variables, target.name, value);
    if (target.kind == Expression::Kind::kAttribute) {
      return SetEntry(Evaluate(target.operands[0], scope).attributes().entries, target.name, value);
    }
    const List items = Items(value);
    if (items.size() != target.operands.size())
      Fail("cannot unpack ", items.size(), " values into ", target.operands.size());
    for (size_t i = 0; i < items.size(); ++i) Assign(target.operands[i], items[i], scope);
  }

  // The scope holds the macro, so the macro's hold on the scope is weak.
  Value MakeMacro(const Statement& macro, const SharedScope& scope) {
    return Value(Function([this, &macro, home = std::weak_ptr(scope)](const Arguments& arguments) -> Value {
      if (home.expired()) Refuse("a macro that has outlived its loop");
      const SharedScope inner = NestedScope(home.lock());
      BindParameters(macro.parameters, arguments, inner);
      return Capture(macro.body, inner);
    }));
  }

  void BindParameters(const Vector<Expression>& parameters, const Arguments& arguments, const SharedScope& scope) {
    const List& given = arguments.positional;
    Dict others = arguments.named;
    const auto take = [&](const Value& name) {
      const Value* found = FindEntry(others, name);
      std::optional<Value> value = found != nullptr ? std::optional(*found) : std::nullopt;
      std::erase_if(others, [&](const auto& entry) { return Equal(entry.first, name); });
      return value;
    };
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Expression& parameter = parameters[i];
      std::optional<Value> value = i < given.size() ? given[i] : take(parameter.name);
      if (!value && !parameter.operands.empty()) value = Evaluate(parameter.operands[0], scope);
      SetEntry(scope->variables, parameter.name, value.value_or(Value::Undefined(parameter.name)));
    }
    if (const std::optional<Value> caller = take(U"caller")) SetEntry(scope->variables, U"caller", *caller);
    const auto extra = given.begin() + static_cast<ptrdiff_t>(std::min(given.size(), parameters.size()));
    // A parameter of either name stands earlier, and so is found first.
    scope->variables.emplace_back(U"varargs", Value(List(extra, given.end()), SequenceKind::kTuple));
    scope->variables.emplace_back(U"kwargs", std::move(others));
  }

  Value LookUpVariable(StringView name, const SharedScope& scope) {
    const Value key = name;
    for (const Scope* place = scope.get(); place != nullptr; place = place->outer.get()) {
      if (const Value* found = FindEntry(place->variables, key)) return *found;
    }
    if (name == U"namespace") {
      return Value(Function([this](const Arguments& arguments) {
        return Value(&namespaces_.emplace_back(Namespace{MakeDict(arguments)}));
      }));
    }
    return FindGlobal(name).value_or(Value::Undefined(name));
  }

  // The operands after the first.
  Arguments EvaluateArguments(const Expression& call, const SharedScope& scope) {
    Arguments arguments;
    for (const Expression& argument : std::span(call.operands).subspan(1)) {
      const Value value = Evaluate(argument, scope);
      if (argument.kind == Expression::Kind::kNamed) {
        SetEntry(arguments.named, argument.name, value);
      } else if (argument.kind != Expression::Kind::kSpread) {
        arguments.positional.push_back(value);
      } else if (argument.name == U"*") {
        for (Value& item : Items(value)) arguments.positional.push_back(std::move(item));
      } else {
        for (const auto& [name, item] : value.dict()) SetEntry(arguments.named, name, item);
      }
    }
    return arguments;
  }

  Value Evaluate(const Expression& node, const SharedScope& scope) {
    using enum Expression::Kind;
    const Budget::Level level;
    if (node.kind == kLiteral) return node.literal;
    if (node.kind == kVariable) return LookUpVariable(node.name, scope);
    if (node.kind == kBlockText) return std::move(block_text_);
    if (node.kind == kList || node.kind == kTuple || node.kind == kDict) return EvaluateContainer(node, scope);
    return EvaluateAfter(Evaluate(node.operands[0], scope), node, scope);
  }

  Value EvaluateContainer(const Expression& node, const SharedScope& scope) {
    List items;
    for (const Expression& operand : node.operands) items.push_back(Evaluate(operand, scope));
    if (node.kind == Expression::Kind::kList) return items;
    if (node.kind == Expression::Kind::kTuple) return {std::move(items), SequenceKind::kTuple};
    Dict dict;
    for (size_t i = 0; i < items.size(); i += 2) SetEntry(dict, items[i], items[i + 1]);
    return dict;
  }

  // `first` is the value of the first operand.
  Value EvaluateAfter(Value first, const Expression& node, const SharedScope& scope) {
    using enum Expression::Kind;
    const auto operand = [&](size_t index) { return Evaluate(node.operands[index], scope); };
    switch (node.kind) {
      case kAttribute:
        return GetAttribute(first, node.name);
      case kItem:
        return GetItem(first, operand(1));
      case kSlice:
        return GetSlice(first, operand(1), operand(2), operand(3));
      case kCall:
        return first.function()(EvaluateArguments(node, scope));
      case kFilter:
        return ApplyFilter(node.name, first, EvaluateArguments(node, scope));
      case kTest:
        return ApplyTest(node.name, first, EvaluateArguments(node, scope));
      case kNot:
        return !IsTrue(first);
      case kSign:
        if (!first.is_number()) first.FailAsNot("a number");
        return ApplyBinary(U"*", first, node.name == U"-" ? -1 : 1);
      case kAnd:
      case kOr:
        return IsTrue(first) == (node.kind == kAnd) ? operand(1) : first;
      case kBinary:
        return ApplyBinary(node.name, first, operand(1));
      case kConditional:
        return operand(IsTrue(first) ? 1 : 2);
      case kComparisons:
        for (size_t i = 1; i < node.operands.size(); ++i) {
          Value next = operand(i);
          if (!ApplyComparison(node.operands[i].name, first, next)) return false;
          first = std::move(next);
        }
        return true;
      default:
        return first;  // kNamed and kSpread, whose names are for the node that holds them
    }
  }

  std::list<Namespace, BudgetAllocator<Namespace>> namespaces_;
  String block_text_;  // for a kBlockText
};

}  // namespace

String Interpret(const Block& statements, Dict variables) {
  return Interpreter().Capture(statements, std::make_shared<Scope>(Scope{nullptr, std::move(variables)}));
}

}  // namespace tare::jinja
