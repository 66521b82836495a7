#include "plan/text/literal.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "ops/morphology/element_shapes.hpp"

namespace foveal::text {
namespace {

using Kind = Parameter::Kind;

bool take_word(Scanner& scanner, std::initializer_list<std::string_view> words) {
  const Token& next = scanner.peek();
  if (next.kind != Token::Kind::name || std::ranges::count(words, next.text) == 0) return false;
  scanner.take();
  return true;
}

/// Whole numbers and floats promote differently, so they print differently.
std::string print(Number number) {
  if (number.is_integer()) return fmt::format("{}", static_cast<std::int64_t>(number.value()));
  const std::string text = fmt::format("{}", number.value());
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

Number read_plain_number(Scanner& scanner) {
  const bool negative = scanner.take_if('-');
  if (!negative) scanner.take_if('+');
  if (take_word(scanner, {"inf"})) return negative ? -HUGE_VAL : HUGE_VAL;
  if (take_word(scanner, {"nan"})) return std::nan("");
  const Token token = scanner.expect(Token::Kind::number, "a number");
  double value = 0;
  const char* end = std::to_address(token.text.end());
  const auto parsed = std::from_chars(std::to_address(token.text.begin()), end, value);
  if (parsed.ptr != end)
    scanner.fail_at(token.offset, fmt::format("{} is not a number", quoted(token.text)));
  if (parsed.ec != std::errc())
    scanner.fail_at(token.offset, fmt::format("{} is out of range", quoted(token.text)));
  if (negative) value = -value;
  const bool whole = token.text.find_first_of(".eE") == std::string_view::npos;
  return whole && std::abs(value) < 0x1p62 ? Number(static_cast<std::int64_t>(value))
                                           : Number(value);
}

/// A number, or a quotient such as 1/255.
Number read_number(Scanner& scanner, std::string& text) {
  const Number number = read_plain_number(scanner);
  text += print(number);
  if (!scanner.take_if('/')) return number;
  const std::size_t offset = scanner.peek().offset;
  const Number divisor = read_plain_number(scanner);
  if (divisor.value() == 0) scanner.fail_at(offset, "this divides by zero");
  text += fmt::format("/{}", print(divisor));
  return number / divisor;
}

/// Appends a number, or rows of them in brackets, and gives their shape.
std::vector<std::int64_t> read_nested(Scanner& scanner, int depth, std::vector<Number>& numbers,
                                      std::string& text) {
  const std::size_t offset = scanner.peek().offset;
  if (!scanner.is_at('(') && !scanner.is_at('[')) {
    if (std::ssize(numbers) == kMaxNumbers)
      scanner.fail_at(offset, "a parameter takes at most 2^20 numbers");
    numbers.push_back(read_number(scanner, text));
    return {};
  }
  if (depth == kMaxRank)
    scanner.fail_at(offset, fmt::format("an array has at most {} axes", kMaxRank));
  const char close = scanner.take().text == "(" ? ')' : ']';
  std::vector<std::int64_t> shape;
  std::int64_t length = 0;
  do {
    text += length == 0 ? "[" : ", ";
    const std::size_t row = scanner.peek().offset;
    const std::vector<std::int64_t> inner = read_nested(scanner, depth + 1, numbers, text);
    if (length++ != 0 && inner != shape) scanner.fail_at(row, "rows must be of equal length");
    shape = inner;
  } while (scanner.take_if(',') && !scanner.is_at(close));
  if (!scanner.take_if(close)) scanner.fail_expecting(fmt::format("',' or '{}'", close));
  text += "]";
  shape.insert(shape.begin(), length);
  return shape;
}

Literal read_numbers(Scanner& scanner) {
  Literal literal;
  std::vector<Number> numbers;
  Dims shape;
  for (const std::int64_t length : read_nested(scanner, 0, numbers, literal.text))
    shape.push_back(length);
  literal.value = shape.size() <= 1 && std::ssize(numbers) <= kMaxRank
                      ? Values(std::span<const Number>(numbers))
                      : Values(std::move(numbers), shape);
  return literal;
}

Literal read_choice(Scanner& scanner, const Parameter& parameter) {
  const auto choices = parameter.choices;
  const Token token = scanner.peek();
  if (token.kind != Token::Kind::name && token.kind != Token::Kind::string)
    scanner.fail_expecting(
        fmt::format("one of {} for {}", fmt::join(choices, ", "), parameter.name));
  const auto found = std::ranges::find(choices, token.text);
  if (found == choices.end()) {
    scanner.fail_at(
        token.offset,
        fmt::format("{} cannot be {}; did you mean '{}'? It is one of {}", parameter.name,
                    quoted(token.text), nearest(token.text, choices), fmt::join(choices, ", ")));
  }
  scanner.take();
  return {found - choices.begin(), fmt::format("'{}'", *found)};
}

Literal read_element(Scanner& scanner, const Token& name) {
  static const std::array parameters{Parameter{"shape", Kind::choice, kElementShapes},
                                     Parameter{"size", Kind::values},
                                     Parameter{"anchor", Kind::values}.optional({}).positional()};
  const std::vector<Literal> given = read_arguments(scanner, name.text, name.offset, parameters);
  try {
    const auto shape = static_cast<ElementShape>(given[0].value.numbers().front().value());
    return {structuring_element(shape, given[1].value, given[2].value),
            fmt::format("{}{}", name.text, print_arguments(parameters, given))};
  } catch (const InvalidArgument& error) {
    scanner.fail_at(name.offset, error.what());
  }
}

template <class T>
Tensor to_tensor(const Values& values, DType dtype) {
  const std::span<const Number> numbers = values.numbers();
  const Tensor tensor =
      Tensor::empty(values.shape() ? *values.shape() : Dims{std::ssize(numbers)}, dtype);
  std::ranges::transform(numbers, static_cast<T*>(tensor.data()), [&](Number number) {
    const double value = number.value();
    if (std::is_integral_v<T> &&
        (value != std::floor(value) || value < std::numeric_limits<T>::min() ||
         value > std::numeric_limits<T>::max())) {
      fail("{} does not fit {}", value, dtype);
    }
    return static_cast<T>(value);
  });
  return tensor;
}

Tensor to_tensor(const Values& values, DType dtype) {
  if (values.numbers().empty()) fail("an array needs numbers");
  switch (dtype) {
    case DType::uint8:
      return to_tensor<std::uint8_t>(values, dtype);
    case DType::int8:
      return to_tensor<std::int8_t>(values, dtype);
    case DType::uint16:
      return to_tensor<std::uint16_t>(values, dtype);
    case DType::int16:
      return to_tensor<std::int16_t>(values, dtype);
    case DType::int32:
      return to_tensor<std::int32_t>(values, dtype);
    case DType::float32:
      return to_tensor<float>(values, dtype);
    default:
      fail("an array is uint8, int8, uint16, int16, int32 or float32, got {}", dtype);
  }
}

/// The first of uint8, int32 and float32 that holds them; but indices are never bytes.
DType natural_type(std::span<const Number> numbers, const Parameter& parameter) {
  if (!std::ranges::all_of(numbers, &Number::is_integer)) return DType::float32;
  const auto is_byte = [](Number number) { return number.value() >= 0 && number.value() <= 255; };
  return parameter.name != "indices" && std::ranges::all_of(numbers, is_byte) ? DType::uint8
                                                                              : DType::int32;
}

Literal read_tensor(Scanner& scanner, const Parameter& parameter) {
  static const std::array parameters{Parameter{"values", Kind::values},
                                     Parameter{"dtype", Kind::choice, kDTypeNames}};
  const std::size_t offset = scanner.peek().offset;
  Literal literal;
  DType dtype{};
  if (take_word(scanner, {"array"})) {
    const std::vector<Literal> given = read_arguments(scanner, "array", offset, parameters);
    literal = {given[0].value, fmt::format("array{}", print_arguments(parameters, given))};
    dtype = static_cast<DType>(given[1].value.numbers().front().value());
  } else if (scanner.is_at('(') || scanner.is_at('[')) {
    literal = read_numbers(scanner);
    dtype = natural_type(literal.value.numbers(), parameter);
  } else {
    scanner.fail_expecting(fmt::format("an array in brackets for {}", parameter.name));
  }
  try {
    return {to_tensor(literal.value, dtype), literal.text};
  } catch (const InvalidArgument& error) {
    scanner.fail_at(offset, error.what());
  }
}

Literal read_value(Scanner& scanner, const Parameter& parameter) {
  const Token first = scanner.peek();
  switch (parameter.kind) {
    case Kind::choice:
      return read_choice(scanner, parameter);
    case Kind::flag:
      if (take_word(scanner, {"True", "true"})) return {1, "True"};
      if (take_word(scanner, {"False", "false"})) return {0, "False"};
      scanner.fail_expecting(fmt::format("True or False for {}", parameter.name));
    case Kind::integer: {
      Literal literal;
      const double value = read_number(scanner, literal.text).value();
      if (value != std::floor(value) || std::abs(value) > 0x1p53)
        scanner.fail_at(first.offset, fmt::format("{} must be a whole number", parameter.name));
      const Number whole = static_cast<std::int64_t>(value);
      return {whole, print(whole)};
    }
    case Kind::tensor:
      return read_tensor(scanner, parameter);
    case Kind::array:
      if (take_word(scanner, {"structuring_element"})) return read_element(scanner, first);
      [[fallthrough]];
    default:
      return read_numbers(scanner);
  }
}

/// Finds each argument's parameter, by position and then by name.
class Matcher {
 public:
  Matcher(Scanner& scanner, std::string_view callee, std::span<const Parameter> parameters)
      : scanner_(scanner), callee_(callee), parameters_(parameters), seen_(parameters.size()) {
    for (const Parameter& parameter : parameters) {
      if (!parameter.is_hidden()) names_.push_back(parameter.name);
    }
  }

  std::size_t next() {
    const Token token = scanner_.peek();
    if (names_.empty())
      scanner_.fail_at(token.offset, fmt::format("{} takes no arguments", callee_));
    const std::size_t i = scanner_.is_at_name_before('=') ? by_name() : by_position();
    if (seen_[i]) scanner_.fail_at(token.offset, fmt::format("{} is given twice", token.text));
    seen_[i] = true;
    return i;
  }

 private:
  std::size_t by_name() {
    const Token name = scanner_.take();
    scanner_.take();
    position_ = parameters_.size();
    if (std::ranges::count(names_, name.text) == 0) {
      scanner_.fail_at(name.offset,
                       fmt::format("{} has no parameter {}; did you mean '{}'?", callee_,
                                   quoted(name.text), nearest(name.text, names_)));
    }
    return std::ranges::find(parameters_, name.text, &Parameter::name) - parameters_.begin();
  }

  std::size_t by_position() {
    while (position_ < parameters_.size() &&
           (parameters_[position_].keyword_only || parameters_[position_].is_hidden())) {
      ++position_;
    }
    if (position_ == parameters_.size()) {
      scanner_.fail_at(scanner_.peek().offset,
                       fmt::format("this argument needs a name, as in name=value; {} has {}",
                                   callee_, fmt::join(names_, ", ")));
    }
    return position_++;
  }

  Scanner& scanner_;
  std::string_view callee_;
  std::span<const Parameter> parameters_;
  std::vector<std::string_view> names_;
  std::vector<bool> seen_;
  std::size_t position_ = 0;
};

}  // namespace

std::vector<Literal> read_arguments(Scanner& scanner, std::string_view callee, std::size_t offset,
                                    std::span<const Parameter> parameters) {
  std::vector<Literal> arguments(parameters.size());
  if (scanner.take_if('(')) {
    Matcher matcher(scanner, callee, parameters);
    while (!scanner.take_if(')')) {
      if (scanner.peek().kind == Token::Kind::end) scanner.fail_expecting("an argument or ')'");
      const std::size_t i = matcher.next();
      if (!take_word(scanner, {"None"})) arguments[i] = read_value(scanner, parameters[i]);
      if (!scanner.take_if(',') && !scanner.is_at(')')) scanner.fail_expecting("',' or ')'");
    }
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (!arguments[i].text.empty() || parameter.is_hidden()) continue;
    if (parameter.required)
      scanner.fail_at(offset, fmt::format("{} needs a value for {}", callee, parameter.name));
    if (parameter.fallback) arguments[i].value = *parameter.fallback;
  }
  return arguments;
}

std::string print_arguments(std::span<const Parameter> parameters,
                            std::span<const Literal> arguments) {
  std::vector<std::string> given;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!arguments[i].text.empty())
      given.push_back(fmt::format("{}={}", parameters[i].name, arguments[i].text));
  }
  return fmt::format("({})", fmt::join(given, ", "));
}

}  // namespace foveal::text
