// Following a place in memory through views, so that a pattern needs no copy on either side.
#pragma once

#include <optional>

#include "plan/planner.hpp"

namespace foveal {

/// Where the elements of a view lie, if its input is at `input` and strides can say so.
std::optional<Location> location_of_view(const Node& view, const Location& input);

/// Where the input of a view must lie for the view to lie at `target`, if the view only renames
/// axes.
std::optional<Location> location_under_view(const Node& view, const Location& target);

/// Whether the elements of an (N, H, W, C) node are aligned, and adjacent within each pixel.
bool has_whole_pixels(const Plan& plan, const Node& node, const Location& location);

/// An (N, H, W, C) node with whole pixels, for a kernel over its images.
Operand image_operand(const Node& node, const Location& location, bool ragged);

}  // namespace foveal
