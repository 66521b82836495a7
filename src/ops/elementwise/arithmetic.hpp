#pragma once

#include "plan/graph.hpp"

namespace foveal::ops {

/// The operator `subtract`, for other operators to build on.
NodeRef difference(const NodeRef& a, const NodeRef& b);

}  // namespace foveal::ops
