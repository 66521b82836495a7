#include "signatures.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace foveal::python {
namespace {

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

std::string class_of(const RecordType& record) {
  std::string text = fmt::format("class {}(NamedTuple):\n", short_name(record.name));
  std::string_view methods;
  for (const std::string_view field : record.fields) {
    text += fmt::format("    {}: _Array\n", field);
    if (field == "count") methods = "    def trim(self) -> Any: ...\n";
  }
  return fmt::format("{}{}\n", text, methods);
}

}  // namespace

std::string_view short_name(std::string_view name) { return name.substr(name.find('.') + 1); }

std::string_view package_of(std::string_view name) {
  const std::size_t dot = name.find('.');
  return name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string signature_of(const Operator& op, bool annotated) {
  const auto annotate = [](const Parameter& parameter) { return ": " + annotation_of(parameter); };
  const bool keywords = std::ranges::any_of(op.parameters, [](const Parameter& parameter) {
    return parameter.keyword_only && !parameter.is_hidden();
  });
  return fmt::format("{}({}, {}out{}=None)", short_name(op.name),
                     print_parameters(op.parameters, annotated ? +annotate : nullptr),
                     keywords ? "" : "*, ", annotated ? ": _Array" : "");
}

std::string manual_of(const Operator& op) {
  const std::string text = summary_with_choices(op);
  if (!op.record.name.empty()) {
    return text + fmt::format("\nout: a record of ({}) that says where to write the result",
                              fmt::join(op.record.fields, ", "));
  }
  if (op.returns_tuple()) return text + "\nout: a tuple that says where to write each result";
  return text + "\nout: where to write the result; it may overlap the input";
}

std::string operator_stubs(std::string_view package) {
  std::string text = R"(
# An array of NumPy, PyTorch, CuPy, JAX or foveal, or a list of images. Results are of its kind.
_Array: TypeAlias = Any
# A number, one per channel, or an array that broadcasts.
_Values: TypeAlias = Any
# A name, or a NumPy, PyTorch or JAX type.
_DType: TypeAlias = object

)";
  std::vector<const Operator*> operators = listed_operators();
  std::erase_if(operators, [&](const Operator* op) { return package_of(op->name) != package; });
  std::sort(operators.begin(), operators.end(), [](auto* a, auto* b) { return a->name < b->name; });
  std::map<std::string_view, const RecordType*> records;
  std::string functions;
  std::string classes;
  std::string names;
  for (const Operator* op : operators) {
    const std::string_view record = op->record.name;
    if (!record.empty()) records[record] = &op->record;
    functions += fmt::format("def {} -> {}: ...\n", signature_of(*op, true),
                             !record.empty()       ? short_name(record)
                             : op->returns_tuple() ? "tuple[_Array, ...]"
                                                   : "_Array");
    names += fmt::format("'{}', ", short_name(op->name));
  }
  std::string imports = records.empty() ? "" : "NamedTuple, ";
  imports = fmt::format("from typing import Any, Literal, {}TypeAlias\n", imports);
  for (const auto& [name, record] : records) {
    if (package_of(name) != package) {
      imports += fmt::format("\nfrom .._operators import {}\n", name);
      continue;
    }
    text += class_of(*record);
    classes += fmt::format("'{}', ", short_name(name));
  }
  return fmt::format(
      "# Written by `make stubs`, from the operators' parameter lists.\n{}{}{}\n__all__ = [{}]\n",
      imports, text, functions, classes + names);
}

}  // namespace foveal::python
