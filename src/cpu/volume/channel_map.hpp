#pragma once

#include "cpu/pattern.hpp"

namespace foveal::cpu {

/// The map pattern for short rows of single elements with values for each row or for each column,
/// as the channels of a layer have. Null for any other kernel.
std::unique_ptr<Pattern> make_channel_map(const Kernel& kernel);

}  // namespace foveal::cpu
