// The slide pattern. Vectors run along the rows of planes, or else across channels.
#include <map>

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
    // The spare elements keep the rows in different sets of the cache.
    const std::int64_t pitch = columns.length * channels + 5L * kMostLanes;
    float* source = source_.reserve(ring * pitch);
    const float* weights = read_weights(c, channels);
    const std::int64_t piece = round_up(divide_up(kTileElements / 2, channels), kSummedRows);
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
        loops().sum_taps({source + x * step, step, 1, offsets_, weights, weights + channels, true,
                          count, channels, square_stride(how_), ports_.result.takes_halves()},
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

  /// The first terms, and then each tap's weights.
  const float* read_weights(std::int64_t c, std::int64_t channels) {
    auto [kept, is_new] = weights_.try_emplace(c);
    float* weights = kept->second.reserve((1 + std::ssize(offsets_)) * channels);
    if (!is_new) return weights;
    ports_.sources[2].read({{0, c, 0, 0}, {2, 3, 1}, {1, 1, channels}}, weights);
    ports_.sources[1].read({{0, c, 0, 0}, {2, 3, 1}, {how_.y.count, how_.x.count, channels}},
                           weights + channels);
    return weights;
  }

  volume::Slide how_;
  Ports& ports_;
  std::vector<std::int64_t> offsets_;
  /// By the first channel of a block.
  std::map<std::int64_t, Floats> weights_;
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
