// An operator's parameter list as Python text.
#pragma once

#include <string>

#include "plan/text/signatures.hpp"

namespace foveal::python {

/// Such as "crop(image, x=0, y=0, *, width, height, out=None)".
std::string signature_of(const Operator& op, bool annotated = false);
/// What help() shows below that.
std::string manual_of(const Operator& op);
/// The text of foveal/_operators.pyi.
std::string operator_stubs(std::string_view package);

/// Of "nn.relu": "nn" and "relu". The top package is "".
std::string_view package_of(std::string_view name);
std::string_view short_name(std::string_view name);

}  // namespace foveal::python
