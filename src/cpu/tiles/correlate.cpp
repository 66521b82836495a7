// The correlate pattern, by Fourier transforms of overlapping tiles. They are in float64, so that
// rounding gives the exact sums of bytes. Two tiles go at once, as real and imaginary parts.
#include <bit>
#include <cmath>
#include <numbers>

#include "cpu/tiles/fourier_loops.hpp"
#include "cpu/tiles/tiles.hpp"
#include "plan/search.hpp"

namespace foveal {
namespace cpu::correlate {
namespace {

static_assert(2 * Correlate::kMaxSide <= kMaxFinishedRow);

/// The sides of the transform that is least work. A longer one wastes less on overlap, but each of
/// its numbers costs more, above all once it leaves the cache.
Extent transform_size(const Kernel& kernel, Extent model) {
  constexpr int kFixedSteps = 8;
  constexpr std::int64_t kCachedNumbers = 1 << 14;
  const auto least = [](std::int64_t side) {
    return std::bit_ceil<std::uint64_t>(std::max<std::int64_t>(side, 16));
  };
  Extent best{};
  double least_work = HUGE_VAL;
  for (std::int64_t width = least(model.width); width <= kMaxFinishedRow; width *= 2) {
    for (std::int64_t height = least(model.height); height <= kMaxFinishedRow; height *= 2) {
      // The template takes half a pair.
      double pairs = 0.5;
      for (const Extent& image : kernel.extents) {
        pairs += static_cast<double>(
            divide_up(image.width - model.width + 1, 2 * (width - model.width + 1)) *
            divide_up(image.height - model.height + 1, height - model.height + 1));
      }
      const double numbers = static_cast<double>(width * height);
      const double steps = kFixedSteps + std::log2(numbers) +
                           3 * std::max(std::log2(numbers / kCachedNumbers), 0.0) + 100.0 / width;
      if (pairs * numbers * steps >= least_work) continue;
      least_work = pairs * numbers * steps;
      best = {width, height};
    }
  }
  return best;
}

struct Tile {
  std::int64_t image, left, top;
};

/// What all threads share.
struct Job {
  Job(const Correlate& pattern, const Kernel& own)
      : kernel(own),
        how{pattern.width, pattern.height, pattern.measure},
        channels(own.after.inputs[0].channels),
        bytes(own.after.inputs[0].type == DType::uint8),
        chain(own, {channels}) {
    size = transform_size(kernel, {how.width, how.height});
    made = {size.width - how.width + 1, size.height - how.height + 1};
    twiddles.resize(std::max(size.width, size.height));
    for (std::size_t k = 0; k < twiddles.size(); ++k) {
      twiddles[k] = std::polar(1.0, -2 * std::numbers::pi * k / twiddles.size());
    }
    for (std::int64_t n = 0; n < kernel.batch; ++n) {
      const Extent& image = item(kernel.extents, n);
      for (std::int64_t top = 0; top + how.height <= image.height; top += made.height) {
        for (std::int64_t left = 0; left + how.width <= image.width; left += 2 * made.width) {
          pairs.push_back({n, left, top});
        }
      }
    }
  }

  const Kernel& kernel;
  dialect::CorrelateParameters how;
  int channels;
  bool bytes;
  SourceChain chain;
  /// Of a transform, and of the results that it gives.
  Extent size{0, 0};
  Extent made{};
  std::vector<std::complex<double>> twiddles;
  /// The first of each two tiles side by side.
  std::vector<Tile> pairs;
};

class Worker {
 public:
  Worker(const Job& job, const Memory& memory)
      : job_(job),
        memory_(memory),
        source_(job.chain, memory, job.size.width),
        results_(job.kernel, memory, job.size.width),
        numbers_(Strips2d::room(job.size.height, job.size.width)),
        memory_for_all_(8 * ((job.channels + 2) * numbers_ + 2 * loops_.lanes * job.size.width)),
        tile_{matrix(0), job.size.height, job.size.width} {}

  void work(const Tile& pair) {
    const Pixels model(memory_, job_.kernel.after.inputs[0], pair.image);
    if (model.at<void>(0) != transformed_) transform_model(model);
    const Extent& size = item(job_.kernel.extents, pair.image);
    for (int c = 0; c < job_.channels; ++c) {
      for (std::int64_t y = 0; y < tile_.rows; ++y) {
        for (const int part : {0, 1}) {
          const std::int64_t left = pair.left + part * job_.made.width;
          const std::int64_t count =
              pair.top + y < size.height ? std::min(size.width - left, tile_.columns) : 0;
          const std::uint8_t* from =
              count > 0 ? source_.read(pair.image, pair.top + y, left, count)[0] : nullptr;
          put_row(from, job_.channels * (job_.bytes ? 1 : 4), c, count, y, part);
        }
      }
      const bool last = c + 1 == job_.channels;
      transform({matrix(2 + c), c > 0 ? matrix(1) : nullptr, last ? nullptr : matrix(1),
                 last ? job_.made.width : 0});
    }
    finish(pair, 0);
    finish({pair.image, pair.left + job_.made.width, pair.top}, 1);
  }

 private:
  /// The tile, the spectrum, that of each of the template's channels, and then room for a strip.
  double* matrix(int k) const { return memory_for_all_.data<double>() + k * numbers_; }

  void transform(const SpectrumStep& step) {
    loops_.transform(tile_, step, matrix(2 + job_.channels), job_.twiddles);
  }

  void transform_model(const Pixels& model) {
    for (int c = 0; c < job_.channels; ++c) {
      std::fill_n(tile_.numbers, numbers_, 0);
      for (int y = 0; y < job_.how.height; ++y) {
        put_row(model.at<std::uint8_t>(0, y), model.step(), c, job_.how.width, y, 0);
      }
      transform({.to = matrix(2 + c)});
    }
    transformed_ = model.at<void>(0);
  }

  void put_row(const std::uint8_t* from, std::int64_t step, int channel, std::int64_t count,
               std::int64_t y, int part) {
    const std::uint8_t* first = count > 0 ? from + channel * (job_.bytes ? 1 : 4) : nullptr;
    loops_.put_row(first, step, job_.bytes, count, tile_, y, part);
  }

  void finish(const Tile& tile, int part) {
    const dialect::CorrelateParameters how = job_.how;
    const std::vector<Operand>& tables = job_.kernel.after.inputs;
    const auto table = [&](int k) {
      return Pixels(memory_, tables[how.measure == PRODUCT ? 0 : k], tile.image);
    };
    const Extent& size = item(job_.kernel.extents, tile.image);
    LikenessRow row{how,
                    {},
                    job_.channels,
                    job_.bytes,
                    tables.back().type == DType::int32,
                    {},
                    {},
                    std::min(size.width - how.width + 1 - tile.left, job_.made.width),
                    nullptr};
    if (row.count <= 0) return;
    if (how.measure != PRODUCT) {
      row.model = template_sums(how, job_.channels, table(1).at<double>(0), table(2).at<double>(0),
                                job_.bytes);
    }
    const Pixels sums = table(3);
    const Pixels squares = table(4);
    const std::int64_t end = std::min(size.height - how.height + 1, tile.top + job_.made.height);
    for (std::int64_t y = tile.top; y < end; ++y) {
      for (int i = 0; i < 2 && how.measure != PRODUCT; ++i) {
        row.sums[i] = sums.at<void>(tile.left, y + i * how.height);
        row.squares[i] = squares.at<void>(tile.left, y + i * how.height);
      }
      results_.write(tile.image, y, tile.left, row.count, [&](std::uint8_t* to) {
        row.results = reinterpret_cast<float*>(to);
        loops_.finish(tile_, y - tile.top, part, row);
      });
    }
  }

  const FourierLoops& loops_ = fourier_loops();
  const Job& job_;
  const Memory& memory_;
  SourceRows source_;
  ResultRows results_;
  std::int64_t numbers_;
  Workspace memory_for_all_;
  Strips2d tile_;
  const void* transformed_ = nullptr;
};

}  // namespace
}  // namespace cpu::correlate

std::unique_ptr<cpu::Pattern> Correlate::on_cpu(const Kernel& kernel) const {
  using namespace cpu;
  return pattern_of([job = std::make_shared<correlate::Job>(*this, kernel)](const Memory& memory) {
    run_tasks(std::ssize(job->pairs), [&](Tasks& tasks) {
      correlate::Worker worker(*job, memory);
      for (std::int64_t k = 0; tasks.next(k);) worker.work(job->pairs[k]);
    });
  });
}

}  // namespace foveal
