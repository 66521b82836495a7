#include "plan/text/signatures.hpp"

#include <utility>

namespace foveal {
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

}  // namespace

std::string print_parameters(std::span<const Parameter> parameters,
                             std::string (*annotate)(const Parameter&)) {
  std::vector<std::string> parts;
  bool keywords = false;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_hidden()) continue;
    if (parameter.keyword_only && !std::exchange(keywords, true)) parts.emplace_back("*");
    parts.push_back(fmt::format("{}{}{}", parameter.name, annotate ? annotate(parameter) : "",
                                default_of(parameter)));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string summary_with_choices(const Operator& op) {
  std::string text = fmt::format("{}\n", op.summary);
  for (const Parameter& parameter : op.parameters) {
    if (parameter.kind != Parameter::Kind::choice || is_dtype(parameter)) continue;
    text += fmt::format("\n{}: '{}'", parameter.name, fmt::join(parameter.choices, "', '"));
  }
  return text;
}

}  // namespace foveal
