// The patterns of ops/geometry/warping.hpp. Threads take tiles of the result, so that the source
// under one stays in cache at any angle.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/after_rows.hpp"
#include "cpu/bands.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/warp/sampler.hpp"
#include "gpu/kernels/warp/matrices.h"

namespace foveal {
namespace cpu::warp {
namespace {

using warping::kMatrixWords;
using warping::Positions;

constexpr int kTileWidth = kRun;
constexpr int kTileHeight = 32;
/// A thread takes this much of a row of tiles at once.
constexpr std::int64_t kTaskWidth = 2048;
constexpr int kTasksPerThread = 4;
constexpr std::int64_t kLeastTaskPixels = 384;
/// A smaller source is likely to be in a cache already.
constexpr std::int64_t kCachedBytes = 256 << 10;

struct Shared {
  SourcePlan source;
  /// Whether the steps after the warp take a plane for each channel.
  bool planar;
  AfterChain after;
};

/// One thread's memory for making tiles.
class Tiles {
 public:
  Tiles(const Shared& shared, const Memory& memory)
      : kernel_(shared.source.kernel),
        how_(shared.source.how),
        shared_(shared),
        memory_(memory),
        source_(shared.source, memory),
        sampler_(shared.source, shared.planar),
        after_(shared.after, memory, kRun),
        planes_memory_(4L * 4 * (kRun + 16)),
        join_(joiner(size_of(kernel_.samples[0].type), kernel_.samples[0].channels)) {
    for (int c = 0; c < kernel_.samples[0].channels; ++c)
      planes_.push_back(planes_memory_.data() + 4L * c * (kRun + 16));
  }

  /// Makes `strip` of an image, a tile at a time.
  void run(std::int64_t image, const Rectangle& strip) {
    open(image);
    const auto tile_at = [&](int left) {
      return Rectangle{left, strip.top, std::min(kTileWidth, strip.left + strip.width - left),
                       strip.height};
    };
    Rectangle under = source_.is_direct() ? Rectangle{} : source_under(tile_at(strip.left));
    for (int left = strip.left; left < strip.left + strip.width; left += kTileWidth) {
      const Rectangle tile = tile_at(left);
      const bool is_last = left + kTileWidth >= strip.left + strip.width;
      const Rectangle next = is_last ? tile_after(strip) : tile_at(left + kTileWidth);
      const Window window = source_.window(under, tile.width * tile.height, sampler_.run_bytes());
      under =
          next.width > 0 && (!source_.is_direct() || fetches_) ? source_under(next) : Rectangle{};
      for (int row = 0; row < tile.height; ++row) {
        if (fetches_) prefetch(next, under, row);
        make_run(window, left, tile.top + row, tile.width);
      }
    }
  }

 private:
  /// The first of the next strip, which this thread likely makes too. It may be empty.
  Rectangle tile_after(const Rectangle& strip) const {
    const Extent& size = item(kernel_.result_extents, image_);
    const bool wraps = strip.left + strip.width == size.width;
    const int left = wraps ? 0 : strip.left + strip.width;
    const int top = wraps ? strip.top + strip.height : strip.top;
    if (!fetches_ || top + strip.height > size.height) return {};
    return {left, top, std::min(kTileWidth, static_cast<int>(size.width) - left), strip.height};
  }

  const std::uint8_t* table_at(int table, int x, int y) const {
    const Cursor row = row_of(memory_, kernel_.after.inputs[table], image_, y);
    return row.row + x * row.step;
  }

  void open(std::int64_t image) {
    image_ = image;
    source_.open(image);
    const Extent& size = item(kernel_.extents, image);
    fetches_ = size.width * size.height * shared_.source.pixel_bytes * kernel_.batch > kCachedBytes;
    constexpr int kEverywhere = 1 << 23;
    touching_ =
        how_.border != Border::constant
            ? Rectangle{-kEverywhere, -kEverywhere, 2 * kEverywhere, 2 * kEverywhere}
            : Rectangle{1 - how_.taps, 1 - how_.taps, static_cast<int>(size.width) + how_.taps - 1,
                        static_cast<int>(size.height) + how_.taps - 1};
    if (how_.matrices > 0) {
      const auto words = live_words(memory_.plan, memory_.addresses, how_.live_slot);
      std::memcpy(matrix_.data(), &words[how_.matrices == 1 ? 0 : image * kMatrixWords],
                  sizeof(matrix_));
    } else if (how_.positions != Positions::maps) {
      for (int i = 0; i < (how_.positions == Positions::affine ? 6 : 9); ++i)
        std::memcpy(&matrix_[i], table_at(0, i % 3, i / 3), sizeof(float));
    }
  }

  /// The positions of `count` pixels from (x, y), in arrays that vectors may read past them.
  std::array<const float*, 2> positions(int x, int y, int count) {
    std::array<const float*, 2> found{positions_[0].data(), positions_[1].data()};
    if (how_.positions != Positions::maps) {
      sampler_.routines().project(matrix_.data(), how_.positions == Positions::affine, x, y, count,
                                  positions_[0].data(), positions_[1].data());
      return found;
    }
    for (int axis = 0; axis < 2; ++axis) {
      const std::int64_t step = item(kernel_.after.inputs[axis].places, image_).step;
      const std::uint8_t* from = table_at(axis, x, y);
      if (step == sizeof(float) && count % 16 == 0) {
        found[axis] = reinterpret_cast<const float*>(from);
      } else {
        copy_pixels(from, step, reinterpret_cast<std::uint8_t*>(positions_[axis].data()),
                    sizeof(float), count, sizeof(float));
      }
    }
    return found;
  }

  /// A guess, from nine of its pixels, at the part of the source that a tile reads.
  Rectangle source_under(const Rectangle& tile) {
    constexpr float kMargin = 4;
    std::array low{warping::kFarPosition, warping::kFarPosition};
    std::array high{-warping::kFarPosition, -warping::kFarPosition};
    for (int i = 0; i < 9; ++i) {
      const auto found = positions(tile.left + i % 3 * (tile.width - 1) / 2,
                                   tile.top + i / 3 * (tile.height - 1) / 2, 1);
      for (int axis = 0; axis < 2; ++axis) {
        low[axis] = std::min(low[axis], *found[axis] - kMargin);
        high[axis] = std::max(high[axis], *found[axis] + kMargin);
      }
    }
    const Extent& size = item(kernel_.extents, image_);
    const auto inside = [](float position, std::int64_t length) {
      return static_cast<int>(std::clamp(position, 0.0F, static_cast<float>(length)));
    };
    const int left = inside(low[0], size.width);
    const int top = inside(low[1], size.height);
    return {left, top, std::max(inside(high[0], size.width) - left, 0),
            std::max(inside(high[1], size.height) - top, 0)};
  }

  /// Asks for a share of what the next tile needs. The hardware cannot follow so many short rows.
  void prefetch(const Rectangle& next, const Rectangle& under, int row) const {
    if (next.width <= 0) return;
    const auto ask = [&](const Operand& operand, int x, int y, int count) {
      const Cursor at = row_of(memory_, operand, image_, y);
      if (at.step != operand.pixel_bytes()) return;
      prefetch_bytes(at.row + (x >> operand.shift_x) * at.step,
                     (count >> operand.shift_x) * at.step);
    };
    for (int table = 0; how_.positions == Positions::maps && table < 2; ++table)
      ask(kernel_.after.inputs[table], next.left, next.top + row, next.width);
    for (const Operand& output : kernel_.outputs)
      ask(output, next.left, next.top + row, next.width);
    if (under.width == 0 || 1L * under.width * under.height > 8L * next.width * next.height) return;
    for (int y = row * under.height / next.height; y < (row + 1) * under.height / next.height;
         ++y) {
      for (const Operand& input : kernel_.before.inputs)
        ask(input, under.left, under.top + y, under.width);
    }
  }

  void make_run(const Window& window, int x, int y, int count) {
    const auto [xs, ys] = positions(x, y, count);
    sampler_.routines().locate(xs, ys, count, window, touching_, spots_);
    const std::uint8_t* strays = spots_.stray_count == 0 ? nullptr : source_.fetch_strays(spots_);
    const std::span<std::uint8_t* const> arrays = after_.open(image_, y, x);
    if (how_.taps == 1) {
      sampler_.pick(window, spots_, strays, count, arrays[0]);
    } else if (sampler_.blends_pixels()) {
      sampler_.blend_pixels(window, spots_, strays, count, arrays[0]);
    } else if (shared_.planar) {
      sampler_.blend(window, spots_, strays, count, arrays);
    } else {
      sampler_.blend(window, spots_, strays, count, planes_);
      join_(reinterpret_cast<const void* const*>(planes_.data()), arrays[0], count);
    }
    after_.close(count);
  }

  Spots spots_{};
  std::array<Lanes<float>, 2> positions_{};
  const Kernel& kernel_;
  const warping::Sampler& how_;
  const Shared& shared_;
  const Memory& memory_;
  Source source_;
  RunSampler sampler_;
  AfterRows after_;
  Workspace planes_memory_;
  std::vector<std::uint8_t*> planes_;
  Join join_;

  std::int64_t image_ = 0;
  std::array<float, kMatrixWords> matrix_{};
  Rectangle touching_;
  bool fetches_ = false;
};

class WarpTiles final : public Pattern {
 public:
  WarpTiles(const Kernel& kernel, const warping::Sampler& how, bool planar)
      : kernel_(kernel), shared_{{kernel, how}, planar, AfterChain(kernel, planar)} {}

  void run(const Memory& memory) const override {
    // Tiles get shorter until each thread has several.
    int height = kTileHeight;
    std::vector<std::int64_t> starts = first_tasks(height);
    const int threads = num_threads();
    while (threads > 1 && starts.back() < 1L * kTasksPerThread * threads && height > 1 &&
           kernel_.result_extents.front().width * height >= 2 * kLeastTaskPixels) {
      starts = first_tasks(height /= 2);
    }
    run_tasks(starts.back(), [&](Tasks& tasks) {
      Tiles tiles(shared_, memory);
      for (std::int64_t task = 0; tasks.next(task);) {
        const auto extent =
            std::upper_bound(starts.begin(), starts.end(), task) - starts.begin() - 1;
        const Extent& size = kernel_.result_extents[extent];
        const std::int64_t own = (task - starts[extent]) % tasks_of(size, height);
        const std::int64_t columns = divide_up(size.width, kTaskWidth);
        const std::int64_t left = own % columns * kTaskWidth;
        const std::int64_t top = own / columns * height;
        tiles.run(extent + (task - starts[extent]) / tasks_of(size, height),
                  {static_cast<int>(left), static_cast<int>(top),
                   static_cast<int>(std::min(kTaskWidth, size.width - left)),
                   static_cast<int>(std::min<std::int64_t>(height, size.height - top))});
      }
    });
  }

 private:
  static std::int64_t tasks_of(const Extent& size, int height) {
    return divide_up(size.width, kTaskWidth) * divide_up(size.height, height);
  }

  /// The first task of each extent, and then the total.
  std::vector<std::int64_t> first_tasks(int height) const {
    std::vector<std::int64_t> starts{0};
    for (const Extent& size : kernel_.result_extents)
      starts.push_back(starts.back() +
                       tasks_of(size, height) * (kernel_.ragged ? 1 : kernel_.batch));
    return starts;
  }

  const Kernel& kernel_;
  Shared shared_;
};

class MakeMatrices final : public Pattern {
 public:
  MakeMatrices(const Kernel& kernel, int form, int rows, int live_slot)
      : kernel_(kernel), form_(form), rows_(rows), live_slot_(live_slot) {}

  void run(const Memory& memory) const override {
    std::array<double, warping::kPivotNumbers> pivot{};
    if (form_ == FORM_ANGLE) {
      std::memcpy(pivot.data(), live_words(memory.plan, memory.addresses, live_slot_).data(),
                  sizeof(pivot));
    }
    const Operand& table = kernel_.after.inputs[0];
    for (std::int64_t image = 0; image < kernel_.batch; ++image) {
      const auto entry = [&](const Operand& operand, int i) {
        const Cursor row = row_of(memory, operand, image, i / 3);
        return static_cast<void*>(row.row + i % 3 * row.step);
      };
      warping::Matrix given = warping::kIdentity;
      for (int i = 0; i < (form_ == FORM_ANGLE ? 1 : 3 * rows_); ++i) {
        given[i] = table.type == DType::float64 ? *static_cast<double*>(entry(table, i))
                                                : *static_cast<float*>(entry(table, i));
      }
      std::array<float, kMatrixWords> matrix;
      dialect::source_matrix(form_, given.data(), pivot.data(), matrix.data());
      for (int i = 0; i < kMatrixWords; ++i)
        *static_cast<float*>(entry(kernel_.outputs[0], i)) = matrix[i];
    }
  }

 private:
  const Kernel& kernel_;
  int form_;
  int rows_;
  int live_slot_;
};

}  // namespace
}  // namespace cpu::warp

std::unique_ptr<cpu::Pattern> warping::Warp::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::warp::WarpTiles>(kernel, how_,
                                                how_.taps > 1 && !kernel.writes_plainly());
}

std::unique_ptr<cpu::Pattern> warping::Matrices::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::warp::MakeMatrices>(kernel, form_, rows_, live_slot_);
}

}  // namespace foveal
