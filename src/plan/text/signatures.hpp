// An operator's parameters as text, for Python's help and the command's.
#pragma once

#include <span>
#include <string>

#include "plan/operator.hpp"

namespace foveal {

inline bool is_dtype(const Parameter& parameter) {
  return parameter.choices.data() == kDTypeNames.data();
}

/// Such as "x=0, y=0, *, width, height". `annotate` gives what follows each name.
std::string print_parameters(std::span<const Parameter> parameters,
                             std::string (*annotate)(const Parameter&) = nullptr);
/// The summary, and then a line with the values of each choice.
std::string summary_with_choices(const Operator& op);

}  // namespace foveal
