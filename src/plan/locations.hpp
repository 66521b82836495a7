// Following a place in memory through views, so that a pattern needs no copy on either side.
#pragma once

#include <optional>

#include "plan/planner.hpp"

namespace foveal {

/// Where the elements of a view lie, if its input is at `input` and strides can say so.
std::optional<Location> location_of_view(const Node& view, const Location& input);

/// Where the elements of a reshape lie, if its input is at `input` and strides can say so with the
/// last two axes packed.
std::optional<Location> location_of_reshape(const Node& reshape, const Location& input);

/// Where the input of a view must lie for the view to lie at `target`, if the view only renames
/// axes.
std::optional<Location> location_under_view(const Node& view, const Location& target);

/// Whether the elements of an (N, H, W, C) node are aligned, and adjacent within each pixel.
bool has_whole_pixels(const Plan& plan, const Node& node, const Location& location);

/// An (N, H, W, C) node with whole pixels, for a kernel over its images.
Operand image_operand(const Node& node, const Location& location, bool ragged);

/// Whether array_operand() can describe the node there.
bool has_aligned_elements(const Plan& plan, const Node& node, const Location& location);

/// A node of four axes as an operand of one channel, with `places` places. Each has the length of
/// axis 1 as its `phase_x`, and the stride of axis 3 as its `phase_y`.
Operand array_operand(const Node& node, const Location& location, std::int64_t places);

}  // namespace foveal
