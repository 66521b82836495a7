#pragma once

#include <string>
#include <string_view>

namespace foveal::python {

/// An operator's entry in the manual, and what its page says of all its operators, for help().
/// Empty if it has no entry.
std::string manual_entry(std::string_view name);

}  // namespace foveal::python
