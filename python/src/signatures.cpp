#include "signatures.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace foveal::python {
namespace {

std::string default_of(const Parameter& parameter) {
  if (parameter.required) return "";
  if (!parameter.fallback) return "=None";
  const double value = *parameter.fallback;
  if (parameter.kind == Parameter::Kind::choice) {
    return fmt::format("='{}'", parameter.choices[static_cast<std::size_t>(value)]);
  }
  if (parameter.kind == Parameter::Kind::flag) return value != 0 ? "=True" : "=False";
  return fmt::format("={}", value);
}

std::string annotation_of(const Parameter& parameter) {
  const char* absent = parameter.required || parameter.fallback ? "" : " | None";
  switch (parameter.kind) {
    case Parameter::Kind::integer:
      return fmt::format("int{}", absent);
    case Parameter::Kind::flag:
      return fmt::format("bool{}", absent);
    case Parameter::Kind::choice:
      if (is_dtype(parameter)) return "_DType";
      return fmt::format("Literal['{}']{}", fmt::join(parameter.choices, "', '"), absent);
    case Parameter::Kind::values:
    case Parameter::Kind::operand:
    case Parameter::Kind::array:
      return "_Values";
    default:
      return "_Array";
  }
}

}  // namespace

std::string_view short_name(const Operator& op) { return op.name.substr(op.name.find('.') + 1); }

std::string_view package_of(const Operator& op) {
  const std::size_t dot = op.name.find('.');
  return op.name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string signature_of(const Operator& op, bool annotated) {
  std::string text;
  bool keywords = false;
  for (const Parameter& parameter : op.parameters) {
    if (parameter.kind == Parameter::Kind::chroma) continue;
    if (parameter.keyword_only && !std::exchange(keywords, true)) text += "*, ";
    text += fmt::format("{}{}{}, ", parameter.name,
                        annotated ? ": " + annotation_of(parameter) : "", default_of(parameter));
  }
  return fmt::format("{}({}{}out{}=None)", short_name(op), text, keywords ? "" : "*, ",
                     annotated ? ": _Array" : "");
}

std::string manual_of(const Operator& op) {
  std::string text = fmt::format("{}\n", op.summary);
  for (const Parameter& parameter : op.parameters) {
    if (parameter.kind != Parameter::Kind::choice || is_dtype(parameter)) continue;
    text += fmt::format("\n{}: '{}'", parameter.name, fmt::join(parameter.choices, "', '"));
  }
  if (op.returns_tuple()) return text + "\nout: a tuple that says where to write each result";
  return text + "\nout: where to write the result; it may overlap the input";
}

std::string operator_stubs(std::string_view package) {
  std::string text = R"(# Written by `make stubs`, from the operators' parameter lists.
from typing import Any, Literal, TypeAlias

# An array of NumPy, PyTorch, CuPy, JAX or foveal, or a list of images. Results are of its kind.
_Array: TypeAlias = Any
# A number, one per channel, or an array that broadcasts.
_Values: TypeAlias = Any
# A name, or a NumPy, PyTorch or JAX type.
_DType: TypeAlias = object

)";
  std::vector<const Operator*> operators = listed_operators();
  std::erase_if(operators, [&](const Operator* op) { return package_of(*op) != package; });
  std::sort(operators.begin(), operators.end(), [](auto* a, auto* b) { return a->name < b->name; });
  for (const Operator* op : operators)
    text += fmt::format("def {} -> {}: ...\n", signature_of(*op, true),
                        op->returns_tuple() ? "tuple[_Array, ...]" : "_Array");
  text += "\n__all__ = [";
  for (const Operator* op : operators) text += fmt::format("'{}', ", short_name(*op));
  return text + "]\n";
}

}  // namespace foveal::python
