// The slide pattern. Vectors run along the rows of planes, or else across channels.
#include <map>
#include <numeric>

#include "cpu/volume/blocks.hpp"

namespace foveal::cpu {
namespace volumes {
namespace {

int square_stride(const volume::Slide& how) {
  const auto is_plain = [](const dialect::Taps& taps) {
    return taps.count == 3 && taps.dilation == 1;
  };
  return is_plain(how.x) && is_plain(how.y) && how.x.stride == how.y.stride ? how.x.stride : 0;
}

/// A block is some whole planes, or a part of one.
class PlaneSlider {
 public:
  PlaneSlider(const Kernel& kernel, const Dims& shape, const volume::Slide& how, Ports& ports)
      : how_(how), ports_(ports), most_(fitted(block_of(kernel, shape, how), shape)) {
    // Rows start at whole vectors where that costs little.
    const std::int64_t reach = reach_of(how.x, most_[3]);
    pitches_.row = round_up(reach, reach > kMostLanes / 2 ? kMostLanes : 1);
    pitches_.plane = reach_of(how.y, most_[2]) * pitches_.row;
    for (std::int64_t i = 0; i < how.y.count; ++i) {
      for (std::int64_t j = 0; j < how.x.count; ++j)
        offsets_.push_back(i * how.y.dilation * pitches_.row + j * how.x.dilation);
    }
  }

  static Dims block_of(const Kernel& /*kernel*/, const Dims& shape, const volume::Slide& how) {
    const std::int64_t columns = shape[3] <= kTileElements / 4 ? shape[3] : kTileElements / 8;
    const std::int64_t rows = round_up(kTileElements / columns, 2L * kSummedRows);
    const std::int64_t planes =
        std::min(kTileElements / (shape[2] * shape[3]),
                 4 * kTileElements / (reach_of(how.y, shape[2]) * reach_of(how.x, shape[3])));
    return {1, planes, rows, columns};
  }
  static std::int64_t work_of(const Dims& block, const volume::Slide& /*how*/) {
    return block.product();
  }

  void run(const Block& block) {
    const Tile tile = block.tile({1, 2, 3});
    const auto [planes, height, width] = tile.counts;
    const Reach rows(how_.y, block.start[2], height);
    const Reach columns(how_.x, block.start[3], width);
    float* source = source_.reserve(most_[1] * pitches_.plane + 4L * kMostLanes) +
                    (-how_.x.before & (kMostLanes - 1));
    clear_margins(source, rows, columns);
    const Dims from{block.start[0], block.start[1], rows.start + rows.skipped,
                    columns.start + columns.skipped};
    ports_.sources[0].read({from, tile.axes, {planes, rows.inside, columns.inside}},
                           source + rows.skipped * pitches_.row + columns.skipped, pitches_);

    const std::int64_t taps = std::ssize(offsets_);
    float* weights = weights_.reserve(most_[1] * taps);
    float* terms = terms_.reserve(most_[1]);
    if (const std::int64_t c = block.start[1]; std::exchange(weights_from_, c) != c) {
      ports_.sources[1].read({{0, c, 0, 0}, tile.axes, {planes, how_.y.count, how_.x.count}},
                             weights);
      ports_.sources[2].read({{0, c, 0, 0}, tile.axes, {planes, 1, 1}}, terms);
    }
    float* results = results_.reserve(tile.count());
    loops().sum_taps(
        {source, how_.y.stride * pitches_.row, how_.x.stride, offsets_, terms, weights, false,
         height, width, square_stride(how_), ports_.result.takes_halves(), planes, pitches_.plane},
        results);
    ports_.result.write(tile, results);
  }

 private:
  /// Reads leave the zeros around them alone, so those last while blocks lie alike.
  void clear_margins(float* source, const Reach& rows, const Reach& columns) {
    const std::array margins{columns.skipped, columns.inside, rows.skipped, rows.inside};
    const std::array old = std::exchange(margins_, margins);
    if (old == margins) return;
    if (most_[1] > 1 || old[0] != margins[0] || old[1] != margins[1]) {
      std::fill_n(source, most_[1] * pitches_.plane, 0.0F);
      return;
    }
    std::fill_n(source, rows.skipped * pitches_.row, 0.0F);
    std::fill(source + (rows.skipped + rows.inside) * pitches_.row, source + pitches_.plane, 0.0F);
  }

  volume::Slide how_;
  Ports& ports_;
  Dims most_;
  Pitches pitches_{};
  std::vector<std::int64_t> offsets_;
  std::array<std::int64_t, 4> margins_{};
  std::int64_t weights_from_ = -1;
  Floats source_, weights_, terms_, results_;
};

class ChannelWeights {
 public:
  /// The first terms of the channels from `c` on, and then each tap's weights, each for so many
  /// `pixels`.
  const float* of(const volume::Slide& how, Ports& ports, std::int64_t c, std::int64_t channels,
                  std::int64_t pixels = 1) {
    const auto [kept, is_new] = kept_.try_emplace(c);
    const std::int64_t lines = 1 + 1L * how.y.count * how.x.count;
    float* weights = kept->second.reserve(lines * pixels * channels);
    if (!is_new) return weights;
    ports.sources[2].read({{0, c, 0, 0}, {2, 3, 1}, {1, 1, channels}}, weights);
    ports.sources[1].read({{0, c, 0, 0}, {2, 3, 1}, {how.y.count, how.x.count, channels}},
                          weights + channels);
    for (std::int64_t k = lines * pixels - 1; k > 0 && pixels > 1; --k)
      std::copy_n(weights + k / pixels * channels, channels, weights + k * channels);
    return weights;
  }

 private:
  std::map<std::int64_t, Floats> kept_;
};

/// For the usual 3x3 layer, which needs no copy of its source.
class InPlaceSlider {
 public:
  InPlaceSlider(const Kernel& /*kernel*/, const Dims& /*shape*/, const volume::Slide& how,
                Ports& ports)
      : how_(how), ports_(ports) {}

  static bool suits(const Kernel& kernel, const Dims& shape, const volume::Slide& how) {
    const Value& source = kernel.before.values[kernel.before.results[0]];
    const int stride = square_stride(how);
    return source.kind == Value::Kind::load &&
           (source.type == DType::float32 ||
            (source.type == DType::float16 && loops().has_halves)) &&
           kernel.before.inputs[source.index].plane == size_of(source.type) &&
           (stride == 1 || stride == 2) && shape[1] >= kMostLanes && shape[3] >= kSummedRows &&
           how.x.before <= 1 && reach_of(how.x, shape[3]) <= how.x.before + how.x.source + 1;
  }
  static Dims block_of(const Kernel& /*kernel*/, const Dims& shape, const volume::Slide& /*how*/) {
    // The last block must have a whole vector too.
    std::int64_t channels = std::min<std::int64_t>(shape[1], 256);
    while ((shape[1] - 1) % channels + 1 < kMostLanes) channels += kMostLanes;
    return {1, channels, divide_up(8 * kTileElements, channels * shape[3]), shape[3]};
  }
  static std::int64_t work_of(const Dims& block, const volume::Slide& /*how*/) {
    return block.product();
  }

  void run(const Block& block) {
    const auto [n, c, channels] = std::tuple(block.start[0], block.start[1], block.size[1]);
    const float* weights = weights_.of(how_, ports_, c, channels);
    const TapSums sums{nullptr,
                       0,
                       1,
                       {},
                       weights,
                       weights + channels,
                       true,
                       kSummedRows,
                       channels,
                       how_.x.stride,
                       ports_.result.takes_halves()};
    const Grid plane = ports_.sources[0].grid_of({{n, c, 0, 0}, {2, 3, 1}, {}});
    const auto* zeros = reinterpret_cast<const std::uint8_t*>(zeros_.reserve(channels));
    const std::int64_t piece = round_up(divide_up(kTileElements / 2, channels), kSummedRows);
    // A row's last group overlaps the one before, which may belong to the piece before.
    float* results = results_.reserve((piece + kSummedRows) * channels) + kSummedRows * channels;
    for (std::int64_t y = block.start[2]; y < block.start[2] + block.size[2]; ++y) {
      for (std::int64_t x = 0; x < block.size[3]; x += piece) {
        const std::int64_t count = std::min(piece, block.size[3] - x);
        for (std::int64_t done = 0; done < count; done += kSummedRows) {
          const std::int64_t first = std::min(done, count - kSummedRows);
          loops().sum_in_place(sums, windows_at(plane, zeros, y, x + first),
                               results + first * channels);
        }
        ports_.result.write({{n, c, y, x}, {2, 3, 1}, {1, count, channels}}, results);
      }
    }
  }

 private:
  PlainWindows windows_at(const Grid& plane, const std::uint8_t* zeros, std::int64_t y,
                          std::int64_t x) const {
    const auto [pitch, step, size] = plane.strides;
    const std::int64_t left = x * how_.x.stride - how_.x.before;
    const std::int64_t right = left + reach_of(how_.x, kSummedRows) - 1;
    PlainWindows windows;
    for (int i = 0; i < 3; ++i) {
      const std::int64_t row = y * how_.y.stride - how_.y.before + i;
      const bool inside = row >= 0 && row < how_.y.source;
      const auto at = [&](std::int64_t column) {
        return inside && column >= 0 && column < how_.x.source
                   ? plane.start + row * pitch + column * step
                   : zeros;
      };
      windows.columns[i] = {at(left), at(left + 1), at(right)};
      windows.steps[i] = inside ? step : 0;
    }
    windows.ahead = how_.y.stride * pitch;
    windows.halves = size == 2;
    return windows;
  }

  volume::Slide how_;
  Ports& ports_;
  ChannelWeights weights_;
  Floats zeros_, results_;
};

/// It walks down a block with a ring of source rows.
class ChannelSlider {
 public:
  ChannelSlider(const Kernel& /*kernel*/, const Dims& /*shape*/, const volume::Slide& how,
                Ports& ports)
      : how_(how), ports_(ports), offsets_(1L * how.y.count * how.x.count) {}

  static Dims block_of(const Kernel& /*kernel*/, const Dims& shape, const volume::Slide& how) {
    const std::int64_t area = reach_of(how.y, 1) * reach_of(how.x, 1);
    const std::int64_t channels = std::min<std::int64_t>(shape[1], area > 1024 ? kMostLanes : 256);
    return {1, channels, 4L * kSummedRows, round_up(8 * kTileElements / channels, kSummedRows)};
  }
  static std::int64_t work_of(const Dims& block, const volume::Slide& /*how*/) {
    return block.product();
  }

  void run(const Block& block) {
    const auto [n, c, top, left] =
        std::tuple(block.start[0], block.start[1], block.start[2], block.start[3]);
    const std::int64_t channels = block.size[1];
    const Reach columns(how_.x, left, block.size[3]);
    const std::int64_t ring = reach_of(how_.y, 1);
    // Pixels of few channels fill vectors together.
    const std::int64_t joined = channels < kMostLanes && how_.x.stride == 1
                                    ? kMostLanes / std::gcd(channels, kMostLanes)
                                    : 1;
    // The spare elements keep the rows in different sets of the cache.
    const std::int64_t pitch = (columns.length + joined - 1) * channels + 5L * kMostLanes;
    float* source = source_.reserve(ring * pitch);
    const float* weights = weights_.of(how_, ports_, c, channels, joined);
    const std::int64_t piece =
        round_up(divide_up(kTileElements / 2, channels), kSummedRows * joined);
    float* results = results_.reserve(piece * channels);

    const std::int64_t first_row = Reach(how_.y, top, 1).start;
    for (std::int64_t y = 0; y < block.size[2]; ++y) {
      const std::int64_t first = y * how_.y.stride;
      auto offset = offsets_.begin();
      for (std::int64_t i = 0; i < how_.y.count; ++i) {
        const std::int64_t row = (first + i * how_.y.dilation) % ring * pitch;
        for (std::int64_t j = 0; j < how_.x.count; ++j)
          *offset++ = row + j * how_.x.dilation * channels;
      }
      const std::int64_t step = how_.x.stride * channels;
      const std::int64_t fresh = y == 0 ? ring : std::min<std::int64_t>(how_.y.stride, ring);
      // Reading each piece just before its sums lets memory deliver the next one meanwhile.
      for (std::int64_t x = 0, done = 0; x < block.size[3]; x += piece) {
        const std::int64_t count = std::min(piece, block.size[3] - x);
        const std::int64_t needed = reach_of(how_.x, x + count);
        for (std::int64_t i = first + ring - fresh; i < first + ring; ++i) {
          read_row({n, c, first_row + i, columns.start + done}, needed - done, channels,
                   source + i % ring * pitch + done * channels);
        }
        done = needed;
        loops().sum_taps(
            {source + x * step, joined * step, 1, offsets_, weights, weights + joined * channels,
             true, divide_up(count, joined), joined * channels,
             joined == 1 ? square_stride(how_) : 0, ports_.result.takes_halves()},
            results);
        ports_.result.write({{n, c, top + y, left + x}, {2, 3, 1}, {1, count, channels}}, results);
      }
    }
  }

 private:
  /// `count` positions, with zeros for those outside.
  void read_row(Dims from, std::int64_t count, std::int64_t channels, float* to) {
    const std::int64_t skipped = std::clamp<std::int64_t>(-from[3], 0, count);
    from[3] += skipped;
    const bool has_row = from[2] >= 0 && from[2] < how_.y.source;
    const std::int64_t inside =
        has_row ? std::clamp<std::int64_t>(how_.x.source - from[3], 0, count - skipped) : 0;
    float* start = std::fill_n(to, skipped * channels, 0.0F);
    ports_.sources[0].read({from, {2, 3, 1}, {1, inside, channels}}, start);
    std::fill(start + inside * channels, to + count * channels, 0.0F);
  }

  volume::Slide how_;
  Ports& ports_;
  std::vector<std::int64_t> offsets_;
  ChannelWeights weights_;
  Floats source_, results_;
};

/// Whether windows are single columns, and each plane continues the rows of the one before. That is
/// how the channels of planar memory come, and its rows then make one long one.
bool joins_planes(const Kernel& kernel, const Dims& shape, const dialect::Taps& x) {
  bool joins = x.count == 1 && x.stride == 1 && x.source == x.result && x.before == 0 &&
               shape[1] * shape[3] <= volume::kMaxLength;
  Kernel::for_each_operand(kernel, [&](const Operand& one) {
    joins = joins && one.plane == one.places[0].step * shape[3];
  });
  return joins;
}

}  // namespace
}  // namespace volumes

std::unique_ptr<Pattern> make_volume(const Kernel& kernel, const Dims& shape,
                                     const volume::Slide& how) {
  using volumes::Blocks;
  if (volume::inner_axis(kernel.outputs.front()) == 1 &&
      volumes::InPlaceSlider::suits(kernel, shape, how))
    return std::make_unique<Blocks<volumes::InPlaceSlider, volume::Slide>>(kernel, shape, how);
  if (volume::inner_axis(kernel.outputs.front()) == 1)
    return std::make_unique<Blocks<volumes::ChannelSlider, volume::Slide>>(kernel, shape, how);
  Dims joined = shape;
  volume::Slide wide = how;
  if (volumes::joins_planes(kernel, shape, how.x)) {
    joined[3] *= std::exchange(joined[1], 1);
    wide.x.source = wide.x.result = static_cast<int>(joined[3]);
  }
  return std::make_unique<Blocks<volumes::PlaneSlider, volume::Slide>>(kernel, joined, wide);
}

}  // namespace foveal::cpu
