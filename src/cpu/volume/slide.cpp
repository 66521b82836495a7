// The slide pattern. Vectors run along the rows of one plane, or else across channels.
#include "cpu/volume/blocks.hpp"

namespace foveal::cpu {
namespace volumes {
namespace {

class SlideWorker {
 public:
  SlideWorker(const Kernel& kernel, const Dims& shape, const volume::Slide& how, Ports& ports)
      : how_(how), ports_(ports), across_(runs_across(kernel, shape)) {}

  static Dims block_of(const Kernel& kernel, const Dims& shape, const volume::Slide& how) {
    if (!runs_across(kernel, shape)) {
      const std::int64_t columns = std::min(shape[3], kTileElements / 4);
      return {1, 1, round_up(kTileElements / columns, 14), columns};
    }
    const std::int64_t area = Reach(how.y, 0, 1).length * Reach(how.x, 0, 1).length;
    const std::int64_t channels = std::min<std::int64_t>(shape[1], area > 1024 ? kMostLanes : 256);
    return {1, channels, 16, round_up(kTileElements / channels, 14)};
  }
  static std::int64_t work_of(const Dims& block, const volume::Slide& /*how*/) {
    return block.product();
  }

  void run(const Block& block) {
    const auto [n, c, y, x] =
        std::tuple(block.start[0], block.start[1], block.start[2], block.start[3]);
    const std::int64_t channels = block.size[1];
    const Reach rows(how_.y, y, block.size[2]);
    const Reach columns(how_.x, x, block.size[3]);
    const std::int64_t pitch = columns.length * channels;
    float* source = source_.reserve(rows.length * pitch);
    if (rows.inside != rows.length || columns.inside != columns.length)
      std::fill_n(source, rows.length * pitch, 0.0F);
    float* inside = source + rows.skipped * pitch + columns.skipped * channels;
    Dims from{n, c, rows.start + rows.skipped, columns.start + columns.skipped};

    offsets_.clear();
    for (std::int64_t i = 0; i < how_.y.count; ++i) {
      for (std::int64_t j = 0; j < how_.x.count; ++j)
        offsets_.push_back(i * how_.y.dilation * pitch + j * how_.x.dilation * channels);
    }
    const float* weights = read_weights(c, channels);
    if (!across_) {
      ports_.sources[0].read({from, 2, rows.inside, 3, columns.inside}, inside, pitch);
      const Tile tile{block.start, 2, block.size[2], 3, block.size[3]};
      write({source, how_.y.stride * pitch, how_.x.stride, offsets_, weights, false, 0, 0}, tile);
      return;
    }
    std::int64_t read = 0;
    for (std::int64_t i = 0; i < block.size[2]; ++i) {
      const std::int64_t needed = Reach(how_.y, y, i + 1).inside;
      for (; read < needed; ++read, ++from[2])
        ports_.sources[0].read({from, 3, columns.inside, 1, channels}, inside + read * pitch,
                               channels);
      write({source + i * how_.y.stride * pitch, how_.x.stride * channels, 1, offsets_, weights,
             true, 0, 0},
            {{n, c, y + i, x}, 3, block.size[3], 1, channels});
    }
  }

 private:
  /// Small planes fill no vectors, so they are worth turning.
  static bool runs_across(const Kernel& kernel, const Dims& shape) {
    return volume::inner_axis(kernel.outputs.front()) == 1 ||
           (shape[2] * shape[3] < 256 && shape[1] >= kMostLanes);
  }

  const float* read_weights(std::int64_t c, std::int64_t channels) {
    const std::int64_t row = how_.x.count * channels;
    float* weights = weights_.reserve(channels + how_.y.count * row);
    if (std::exchange(weights_from_, c) == c) return weights;
    ports_.sources[2].read({{0, c, 0, 0}, 3, 1, 1, channels}, weights, channels);
    for (int i = 0; i < how_.y.count; ++i) {
      ports_.sources[1].read({{0, c, i, 0}, 3, how_.x.count, 1, channels},
                             weights + channels + i * row, channels);
    }
    return weights;
  }

  void write(TapSums sums, const Tile& tile) {
    sums.rows = tile.rows;
    sums.columns = tile.columns;
    float* results = results_.reserve(tile.count());
    loops().sum_taps(sums, results);
    ports_.result.write(tile, results);
  }

  const volume::Slide& how_;
  Ports& ports_;
  bool across_;
  Floats source_;
  Floats weights_;
  Floats results_;
  std::int64_t weights_from_ = -1;
  std::vector<std::int64_t> offsets_;
};

}  // namespace
}  // namespace volumes

std::unique_ptr<Pattern> make_volume(const Kernel& kernel, const Dims& shape,
                                     const volume::Slide& how) {
  return std::make_unique<volumes::Blocks<volumes::SlideWorker, volume::Slide>>(kernel, shape, how);
}

}  // namespace foveal::cpu
