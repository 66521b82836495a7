// The follow pattern: each thread takes a few points at a time.
#include "gpu/kernels/search/follow.h"

#include "cpu/tiles/search_loops.hpp"
#include "cpu/tiles/tiles.hpp"

namespace foveal {
namespace cpu::follow {
namespace {

using dialect::LevelSize;
using dialect::WindowSampling;
using dialect::WindowSums;

constexpr int kPitch = FollowedWindow::kPitch;
constexpr int kTaskPoints = 16;

/// See kernels/search/follow.h.
struct Follower {
  struct Patch {
    const std::uint8_t* first;
    std::int64_t pitch;
  };

  /// The pixels around a window of the old or the new image: its own, if they may all be read.
  Patch patch(int which, const WindowSampling& at) {
    const Pixels image(memory, kernel.after.inputs[Follow::kFirstLevel + 2 * level + which],
                       number);
    if (image.step() == 1 && at.x > 0 && at.x + round_up(window.width + 1, 16) < size.width &&
        at.y > 0 && at.y + window.height + 1 < size.height) {
      return {image.at<std::uint8_t>(at.x, at.y), image.pitch()};
    }
    std::array<std::int64_t, kPitch> offsets{};
    for (int x = 0; x < window.width + 3; ++x) {
      offsets[x] = dialect::mirrored(at.x + x - 1, size.width) * image.step();
    }
    for (int y = 0; y < window.height + 3; ++y) {
      const auto* row = image.at<std::uint8_t>(0, dialect::mirrored(at.y + y - 1, size.height));
      for (int x = 0; x < window.width + 3; ++x) copy[y * kPitch + x] = row[offsets[x]];
    }
    return {copy.data() + kPitch + 1, kPitch};
  }

  const Kernel& kernel;
  const Memory& memory;
  const SearchLoops& loops = search_loops();
  std::int64_t number = 0;
  int level = 0;
  LevelSize size{};
  std::array<std::uint8_t, kPitch*(MAX_FOLLOWED_SIDE + 3)> copy{};
  FollowedWindow window{};
};

bool anyone(Follower* /*follower*/, bool active) { return active; }

LevelSize open_level(Follower* follower, int level) {
  const Extent& whole = item(follower->kernel.extents, follower->number);
  follower->level = level;
  follower->size =
      dialect::level_size(static_cast<int>(whole.width), static_cast<int>(whole.height), level);
  return follower->size;
}

WindowSums take_window(Follower* follower, const WindowSampling& at, bool active) {
  if (!active) return {};
  const auto [first, pitch] = follower->patch(0, at);
  return follower->loops.take_window(first, pitch, at, follower->size, follower->window);
}

WindowSums compare_window(Follower* follower, const WindowSampling& at, bool active,
                          bool absolute) {
  if (!active) return {};
  const auto [first, pitch] = follower->patch(1, at);
  return follower->loops.compare_window(first, pitch, at, follower->window, absolute);
}

void follow_points(const Follow& pattern, Follower& follower, int first) {
  using dialect::Position;
  const Kernel& kernel = follower.kernel;
  const auto pixels = [&](const Operand& operand) {
    return Pixels(follower.memory, operand, follower.number);
  };
  const std::vector<Operand>& tables = kernel.after.inputs;
  const LevelSize size = open_level(&follower, 0);
  const int levels = usable_levels(size.width, size.height, pattern.how,
                                   static_cast<int>(tables.size() - Follow::kFirstLevel) / 2);
  const int count = pattern.counted ? *pixels(tables[2]).at<int>(0) : pattern.how.points;
  for (int point = first; point < std::min(first + kTaskPoints, pattern.how.points); ++point) {
    const dialect::Track track =
        dialect::follow(&follower, pattern.how, levels, *pixels(tables[0]).at<Position>(point),
                        *pixels(tables[1]).at<Position>(point), point < count);
    *pixels(kernel.outputs[0]).at<Position>(point) = track.position;
    *pixels(kernel.outputs[1]).at<std::uint8_t>(point) = track.found ? 1 : 0;
    *pixels(kernel.outputs[2]).at<float>(point) = track.error;
  }
}

}  // namespace
}  // namespace cpu::follow

std::unique_ptr<cpu::Pattern> Follow::on_cpu(const Kernel& kernel) const {
  using namespace cpu;
  return pattern_of([this, &kernel](const Memory& memory) {
    const std::int64_t each = divide_up(how.points, follow::kTaskPoints);
    run_tasks(each * kernel.batch, [&](Tasks& tasks) {
      follow::Follower follower{kernel, memory};
      follower.window.width = how.width;
      follower.window.height = how.height;
      for (std::int64_t task = 0; tasks.next(task);) {
        follower.number = task / each;
        follow::follow_points(*this, follower, static_cast<int>(task % each) * follow::kTaskPoints);
      }
    });
  });
}

}  // namespace foveal
