#include "plan/operator.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <stdexcept>

#include "plan/trace.hpp"

namespace foveal {
namespace {

std::vector<const Operator& (*)()>& listings() {
  static std::vector<const Operator& (*)()> all;
  return all;
}

void label(const Node& node, std::string_view origin) {
  if (!node.origin.empty() || std::holds_alternative<InputOp>(node.op)) return;
  node.origin = origin;
  for (const NodeRef& input : node.inputs) label(*input, origin);
}

}  // namespace

void Given::add(Number number) {
  numbers.push_back(Trace::current_value(number));
  integers = integers && number.is_integer();
}

std::vector<Given> resolve(std::span<const Argument> arguments, std::span<const NodeRef> inputs) {
  std::vector<Given> given(arguments.size());
  auto next = inputs.begin();
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (arguments[i].tensor() && !inputs.empty()) given[i].node = *next++;
    given[i].numbers.reserve(arguments[i].numbers().size());
    for (const Number number : arguments[i].numbers()) given[i].add(number);
    if (const Dims* shape = arguments[i].shape()) given[i].axes = *shape;
  }
  return given;
}

Parameter Parameter::keyword() const {
  Parameter parameter = *this;
  parameter.keyword_only = true;
  return parameter;
}

Parameter Parameter::positional() const {
  Parameter parameter = *this;
  parameter.keyword_only = false;
  return parameter;
}

Parameter Parameter::live() const {
  Parameter parameter = *this;
  parameter.is_live = true;
  return parameter;
}

Parameter Parameter::optional(const Argument& value) const {
  Parameter parameter = keyword();
  parameter.required = false;
  if (!value.numbers().empty()) parameter.fallback = value.numbers().front().value();
  return parameter;
}

std::vector<NodeRef> Operator::results(std::span<const Given> arguments, int live_slot) const {
  try {
    const Call call(*this, arguments, live_slot);
    std::vector<NodeRef> nodes =
        returns_tuple() ? std::get<1>(build)(call) : std::vector{std::get<0>(build)(call)};
    for (const NodeRef& result : nodes) label(*result, name);
    return nodes;
  } catch (const InvalidArgument& error) {
    fail("{}: {}", name, error.what());
  }
}

LiveWords Operator::words_of(std::span<const Given> arguments) const {
  try {
    return live_words(Call(*this, arguments));
  } catch (const InvalidArgument& error) {
    fail("{}: {}", name, error.what());
  }
}

std::uint64_t Operator::live_arguments() const {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; live_words && i < parameters.size(); ++i) {
    if (parameters[i].is_live) bits |= argument_bit(i);
  }
  return bits;
}

std::size_t Call::position(std::string_view name) const {
  for (std::size_t i = 0; i < op_.parameters.size(); ++i) {
    if (op_.parameters[i].name == name) return i;
  }
  throw std::logic_error(fmt::format("{} declares no parameter {}", op_.name, name));
}

const NodeRef& Call::tensor(std::string_view name) const {
  const NodeRef& node = (*this)[name].node;
  if (!node) fail("{} must be a tensor, got none", name);
  return node;
}

std::int64_t Call::integer(std::string_view name) const {
  constexpr double kLargestExact = 0x1p53;
  const std::vector<double>& numbers = (*this)[name].numbers;
  if (numbers.size() != 1) fail("{} must be one whole number", name);
  const double value = numbers.front();
  if (value != std::floor(value) || std::abs(value) > kLargestExact) {
    fail("{} must be a whole number, got {}", name, value);
  }
  return static_cast<std::int64_t>(value);
}

std::size_t Call::choice_index(std::string_view name) const {
  const auto choices = op_.parameters[position(name)].choices;
  const std::int64_t index = (*this)[name] ? integer(name) : -1;
  if (index < 0 || index >= std::ssize(choices)) {
    fail("{} must be one of {}", name, fmt::join(choices, ", "));
  }
  return index;
}

std::string_view Call::choice_name(std::string_view name) const {
  return op_.parameters[position(name)].choices[choice_index(name)];
}

Listing::Listing(const Operator& (*definition)()) { listings().push_back(definition); }

std::vector<const Operator*> listed_operators() {
  std::vector<const Operator*> operators;
  for (const auto definition : listings()) operators.push_back(&definition());
  return operators;
}

}  // namespace foveal
