// The value of one parameter in pipeline text.
#pragma once

#include <string>

#include "plan/operator.hpp"
#include "plan/text/scanner.hpp"

namespace foveal::text {

struct Literal {
  /// Flags and choices are numbers, as in Argument. A tensor is on the host.
  Values value;
  /// As it prints back. Empty if none was given.
  std::string text;
};

/// Reads what follows a name: nothing, or arguments in parentheses. Gives a literal for each of
/// `parameters`, with the default of those that were left out.
std::vector<Literal> read_arguments(Scanner& scanner, std::string_view callee, std::size_t offset,
                                    std::span<const Parameter> parameters);
/// Those that were given, by name and in parentheses.
std::string print_arguments(std::span<const Parameter> parameters,
                            std::span<const Literal> arguments);

}  // namespace foveal::text
