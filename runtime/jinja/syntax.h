#pragma once

// A parsed template.

#include "runtime/jinja/value.h"

namespace tare::jinja {

struct Expression {
  // Beside each, what `operands` holds.
  enum class Kind {
    kLiteral,
    kVariable,
    kList,         // the items
    kTuple,        // the items
    kDict,         // a key, its value, and so on
    kAttribute,    // the object
    kItem,         // the object and the key
    kSlice,        // the object, start, stop and step
    kCall,         // the function, then arguments
    kFilter,       // the value, then arguments
    kTest,         // the value, then arguments
    kNamed,        // an argument's value
    kSpread,       // what `*` or `**`, the name, stands before
    kNot,          // one
    kSign,         // one
    kAnd,          // two
    kOr,           // two
    kBinary,       // two
    kComparisons,  // the first value, then a kNamed with each operator and value that follows
    kConditional,  // the condition, the value if it holds, and the value if not
    kBlockText,    // stands for the output of the statement's body
  };

  Kind kind = Kind::kLiteral;
  String name;  // of the variable, attribute, filter, test, argument or operator
  Vector<Expression> operands;
  Value literal;
  size_t depth = 0;
};

struct Statement;
using Block = Vector<Statement>;

struct Statement {
  enum class Kind {
    kOutput,    // prints `value`, which may use `body`
    kIf,        // runs the first branch in `body` whose `value` is true, or `otherwise`
    kFor,       // sets `target` to each item of `value` for which `condition` holds; runs `otherwise` if there is none
    kSet,       // sets `target` to `value`, which may use `body`
    kMacro,     // sets `target` to a function of `parameters`
    kCallWith,  // prints the call in `value`, giving it `body` as `caller`, a function of `parameters`
    kScope,     // runs `body`, whose variables end with it
    kBreak,
    kContinue,
  };

  Kind kind = Kind::kOutput;
  size_t line = 0;
  Expression target, value;
  std::optional<Expression> condition;
  Vector<Expression> parameters;  // each a kVariable, or a kNamed with its default
  Block body, otherwise;
};

Block Parse(std::string_view source);

}  // namespace tare::jinja
