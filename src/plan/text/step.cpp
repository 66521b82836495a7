#include "plan/text/step.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace foveal {
namespace {

using text::Scanner;
using text::Token;

std::span<const Parameter> after_image(const Operator& op) {
  return std::span(op.parameters).subspan(1);
}

const Operator& read_operator(Scanner& scanner) {
  const Token first = scanner.expect(Token::Kind::name, "an operator's name");
  std::string name(first.text);
  const auto is_package = [&](const Operator* op) { return op->name.starts_with(name + "."); };
  const std::vector<const Operator*> all = listed_operators();
  if (std::ranges::any_of(all, is_package) && scanner.take_if('.'))
    name += fmt::format(".{}", scanner.expect(Token::Kind::name, "an operator's name").text);

  std::vector<std::string_view> names;
  for (const Operator* op : step_operators()) {
    if (op->name == name) return *op;
    names.push_back(op->name);
  }
  if (std::ranges::count(all, std::string_view(name), &Operator::name) != 0)
    scanner.fail_at(first.offset,
                    fmt::format("{} does not take one image, so it is no step", name));
  scanner.fail_at(first.offset, fmt::format("there is no operator {}; did you mean '{}'?",
                                            text::quoted(name), text::nearest(name, names)));
}

/// What follows the arguments: ".field", "[index]" or nothing.
std::optional<std::size_t> read_choice_of_result(Scanner& scanner, const Operator& op) {
  const std::vector<std::string_view>& fields = op.record.fields;
  const auto field = [&](std::string_view name) -> std::optional<std::size_t> {
    const auto found = std::ranges::find(fields, name);
    return found == fields.end() ? std::nullopt : std::optional(found - fields.begin());
  };
  const std::size_t offset = scanner.peek().offset;
  if (!scanner.is_at('.') && !scanner.is_at('[')) return field("image");
  if (!op.returns_tuple()) scanner.fail_at(offset, fmt::format("{} has only one result", op.name));
  if (scanner.is_at('.') == fields.empty()) {
    scanner.fail_at(
        offset, fmt::format("choose among the results of {} with {}", op.name, how_to_choose(op)));
  }
  if (scanner.take_if('.')) {
    const Token name = scanner.expect(Token::Kind::name, "the name of a result");
    if (field(name.text)) return field(name.text);
    scanner.fail_at(name.offset,
                    fmt::format("{} has no result {}; did you mean '{}'?", op.name,
                                text::quoted(name.text), text::nearest(name.text, fields)));
  }
  scanner.take();
  const std::string_view digits = scanner.peek().text;
  std::size_t index = 0;
  const char* end = std::to_address(digits.end());
  const auto parsed = std::from_chars(std::to_address(digits.begin()), end, index);
  if (parsed.ec != std::errc() || parsed.ptr != end) scanner.fail_expecting("an index from 0 up");
  scanner.take();
  if (!scanner.take_if(']')) scanner.fail_expecting("']'");
  return index;
}

}  // namespace

std::string how_to_choose(const Operator& op) {
  if (op.record.fields.empty()) return "an index, such as [0]";
  return fmt::format("one of .{}", fmt::join(op.record.fields, ", ."));
}

const std::vector<const Operator*>& step_operators() {
  static const std::vector<const Operator*> operators = [] {
    constexpr std::array<std::string_view, 4> kImages{"x", "a", "image", "mask"};
    std::vector<const Operator*> all = listed_operators();
    std::erase_if(all, [&](const Operator* op) {
      return op->name.starts_with("lidar.") ||
             std::ranges::count(kImages, op->parameters.front().name) == 0;
    });
    std::ranges::sort(all, {}, &Operator::name);
    return all;
  }();
  return operators;
}

PipelineStep read_step(Scanner& scanner) {
  const std::size_t offset = scanner.peek().offset;
  const Operator& op = read_operator(scanner);
  return {&op, text::read_arguments(scanner, op.name, offset, after_image(op)),
          read_choice_of_result(scanner, op), scanner.position(offset)};
}

std::string PipelineStep::print() const {
  std::string call =
      fmt::format("{}{}", op->name, text::print_arguments(after_image(*op), arguments));
  if (!result) return call;
  if (op->record.fields.empty()) return fmt::format("{}[{}]", call, *result);
  const std::string_view field = op->record.fields[*result];
  if (field != "image") call += fmt::format(".{}", field);
  return call;
}

std::vector<Tensor> PipelineStep::apply(std::span<const Tensor> inputs) const {
  std::vector<Values> values{inputs.front()};
  for (const text::Literal& literal : arguments) {
    const Tensor& tensor = literal.value.tensor();
    values.push_back(tensor ? Values(tensor.to(inputs.front().device())) : literal.value);
  }
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    if (i == values.size() || op->parameters[i].kind != Parameter::Kind::chroma)
      fail("{} takes at most {} image or planes, got {}", op->name, i, inputs.size());
    values[i] = inputs[i];
  }
  const std::vector<Argument> borrowed(values.begin(), values.end());
  std::vector<Tensor> results = invoke_tuple(*op, borrowed);
  if (!result) return results;
  if (*result >= results.size())
    fail("{} gave {} results, so there is no [{}]", op->name, results.size(), *result);
  return {results[*result]};
}

}  // namespace foveal
