// The stencil pattern: filters over a window around each pixel, one after the other.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/pattern.hpp"
#include "gpu/pattern_launch.hpp"
#include "plan/pattern.hpp"
#include "plan/stencil/filter.hpp"

namespace foveal {
namespace stencil {

struct Chain {
  /// If there are several, each is_small().
  std::vector<Filter> filters;
  /// Gives a second result from the last filter's input. Both are small.
  std::optional<Filter> sibling{};
};

/// `filter` over (N, H, W, C) images of its input type. Where that is faster, it joins the filters
/// that made `x`, or takes two passes. Tables are (N, 1, count, 1).
NodeRef apply(const Filter& filter, const NodeRef& x, const std::vector<NodeRef>& tables = {});

}  // namespace stencil

namespace cpu {
std::unique_ptr<Pattern> make_stencil(const Kernel& kernel, const stencil::Chain& chain);
}
namespace gpu {
PatternWork shape_stencil(const Plan& plan, const Kernel& kernel, const Traits& traits,
                          const stencil::Chain& chain);
}

}  // namespace foveal
