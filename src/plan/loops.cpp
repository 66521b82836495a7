#include "plan/loops.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/kernels/mosaic_pixel.h"

namespace foveal {
namespace {

struct PixelPart {
  int channels = 1;
  int channel = 0;
  /// Images of a list that disagree on this agree on the middle channel alone.
  bool reversed = false;
  bool operator==(const PixelPart&) const = default;
};

/// If the inner loop steps over a few adjacent elements that all belong to the node, they are one
/// pixel, which a kernel can fetch whole.
PixelPart find_pixel(const Node& node, const Dims& shape, const Dims& strides, const Index& index,
                     const Index::Origin& origin, int inner_loop, std::int64_t step) {
  const int size = size_of(node.dtype);
  if (step % size != 0 || step < 2L * size || step > 4L * size) return {};
  const int channels = static_cast<int>(step / size);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const int loop = index.axes[axis].loop;
    if (std::abs(strides[axis]) != size || shape[axis] % channels != 0) continue;
    if (loop >= 0 && loop != inner_loop) continue;
    const std::int64_t start = origin.start[axis];
    const std::int64_t position = strides[axis] > 0 ? start : shape[axis] - 1 - start;
    return {channels, static_cast<int>(position % channels), strides[axis] < 0};
  }
  return {};
}

bool can_join(const Loops& loops, const std::vector<Walk*>& walks, int outer) {
  if (loops.ragged && outer == 0) return false;
  return std::all_of(walks.begin(), walks.end(), [&](const Walk* walk) {
    if ((walk->shifts >> outer & 3) != 0) return false;
    for (std::size_t i = 0; i < std::max(walk->items.size(), loops.lengths.size()); ++i) {
      const auto& strides = item(walk->items, i).strides;
      if (strides[outer] != strides[outer + 1] * item(loops.lengths, i)[outer + 1]) return false;
    }
    return true;
  });
}

unsigned without_bit(unsigned bits, int position) {
  const unsigned below = (1U << position) - 1;
  return (bits & below) | (bits >> 1 & ~below);
}

/// The part of a uniform kernel that starts `first` positions along one of its three loops.
Kernel piece_of(Kernel kernel, std::int64_t Place::*stride, std::int64_t first) {
  Kernel::for_each_operand(kernel, [&](Operand& operand) {
    const int shift = stride == &Place::step  ? operand.shift_x
                      : stride == &Place::row ? operand.shift_y
                                              : 0;
    operand.places[0].offset += (first >> shift) * (operand.places[0].*stride);
  });
  return kernel;
}

}  // namespace

Walks::Element Walks::add(const Node& node, const Location& location, const Index& index,
                          int inner_loop) {
  Walk walk{location.buffer, node.dtype, 1, 0, {}};
  walk.items.resize(std::max({location.items.size(), index.origins.size(), node.shapes.size()}));
  PixelPart pixel;
  for (std::size_t i = 0; i < walk.items.size(); ++i) {
    const Location::Item& stored = item(location.items, i);
    const Index::Origin& origin = item(index.origins, i);
    Walk::Item& moving = walk.items[i];
    moving.offset = stored.offset;
    for (int axis = 0; axis < node.rank(); ++axis) {
      const Index::Axis& along = index.axes[axis];
      moving.offset += origin.start[axis] * stored.strides[axis];
      if (along.loop < 0) continue;
      moving.strides[along.loop] = along.step * stored.strides[axis];
      moving.phases |= (origin.phases >> axis & 1) << along.loop;
      walk.shifts |= static_cast<unsigned>(along.shift) << along.loop;
    }
    if (inner_loop < 0) continue;
    const PixelPart part = find_pixel(node, item(node.shapes, i), stored.strides, index, origin,
                                      inner_loop, std::abs(moving.strides[inner_loop]));
    pixel = i == 0 || part == pixel ? part : PixelPart{};
  }
  walk.channels = pixel.channels;
  for (Walk::Item& moving : walk.items) moving.offset -= 1L * pixel.channel * size_of(node.dtype);

  return {find_or_add(std::move(walk)), pixel.channel};
}

int Walks::add_mosaic(const Node& colours, const Node& samples, const Location& location,
                      const Index& index, std::array<int, 2> cell) {
  Walks plain;
  plain.add(samples, location, index.with_fixed(3, 0), -1);
  Walk& walk = plain.list.front();
  walk.channels = static_cast<int>(colours.shape()[3]);
  walk.mosaic = true;
  for (std::size_t i = 0; i < walk.items.size(); ++i) {
    const Dims& shape = item(samples.shapes, i);
    walk.items[i].mosaic_phases = {dialect::mosaic_phase(static_cast<int>(shape[2]), cell[0]),
                                   dialect::mosaic_phase(static_cast<int>(shape[1]), cell[1])};
  }
  return find_or_add(std::move(walk));
}

int Walks::find_or_add(Walk walk) {
  const auto operand = std::find(list.begin(), list.end(), walk) - list.begin();
  if (operand == std::ssize(list)) list.push_back(std::move(walk));
  return static_cast<int>(operand);
}

void join_loops(Loops& loops, const std::vector<Walk*>& walks) {
  for (int outer = loops.count() - 2; outer >= 0; --outer) {
    if (!can_join(loops, walks, outer)) continue;
    for (Dims& lengths : loops.lengths) {
      Dims joined;
      lengths[outer + 1] *= lengths[outer];
      for (int loop = 0; loop < lengths.size(); ++loop) {
        if (loop != outer) joined.push_back(lengths[loop]);
      }
      lengths = joined;
    }
    for (Walk* walk : walks) {
      walk->shifts = without_bit(walk->shifts, outer);
      for (Walk::Item& moving : walk->items) {
        std::shift_left(moving.strides.begin() + outer, moving.strides.end(), 1);
        moving.phases = without_bit(moving.phases, outer);
      }
    }
  }
}

Operand to_operand(const Walk& walk, const Loops& loops, const std::array<int, 3>& chosen) {
  const auto bit = [&](unsigned bits, int k) {
    return chosen[k] < 0 ? 0 : static_cast<int>(bits >> chosen[k] & 1);
  };
  Operand operand{walk.buffer,         walk.type,           walk.channels,
                  bit(walk.shifts, 2), bit(walk.shifts, 1), {}};
  const std::int64_t images = loops.ragged ? loops.lengths.front()[0] : 1;
  operand.mosaic = walk.mosaic;
  operand.places.reserve(images);
  for (std::int64_t i = 0; i < images; ++i) {
    const Walk::Item& moving = item(walk.items, i);
    const auto stride = [&](int k) { return chosen[k] < 0 ? 0 : moving.strides[chosen[k]]; };
    operand.places.push_back({moving.offset + i * stride(0), loops.ragged ? 0 : stride(0),
                              stride(1), stride(2), bit(moving.phases, 2) | moving.mosaic_phases[0],
                              bit(moving.phases, 1) | moving.mosaic_phases[1]});
  }
  return operand;
}

void split_to_limits(Kernel kernel, std::vector<Kernel>& pieces) {
  const auto too_large = [&](const Extent& size) {
    return !kernel.resampling && !kernel.pattern && size.width * size.height > kMaxMapPositions;
  };
  // A multiple of every period and of every subsampling.
  const auto half = [](std::int64_t length) { return round_up(length / 2, length > 24 ? 12 : 2); };

  Extent& size = kernel.extents.front();
  std::int64_t Place::*stride = &Place::batch;
  if (kernel.batch <= kMaxKernelBatch) {
    if (std::none_of(kernel.extents.begin(), kernel.extents.end(), too_large)) {
      pieces.push_back(std::move(kernel));
      return;
    }
    if (kernel.ragged) fail("an image in a list has at most 2^30 elements");
    stride = size.height > size.width ? &Place::row : &Place::step;
  }
  const auto length = [&](Kernel& piece) -> std::int64_t& {
    if (stride == &Place::batch) return piece.batch;
    return stride == &Place::row ? piece.extents[0].height : piece.extents[0].width;
  };
  const std::int64_t cut = half(length(kernel));
  Kernel rest = piece_of(kernel, stride, cut);
  length(rest) -= cut;
  length(kernel) = cut;
  split_to_limits(std::move(kernel), pieces);
  split_to_limits(std::move(rest), pieces);
}

}  // namespace foveal
