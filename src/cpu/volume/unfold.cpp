// The unfold pattern: a block is part of one row of windows.
#include "cpu/volume/blocks.hpp"

namespace foveal::cpu {
namespace volumes {
namespace {

class UnfoldWorker {
 public:
  UnfoldWorker(const Kernel& kernel, const Dims& shape, const volume::Unfold& how, Ports& ports)
      : how_(how),
        ports_(ports),
        across_(!kernel.before.inputs.empty() && volume::inner_axis(kernel.before.inputs[0]) == 1),
        outside_(ports.read_one(1, {0, 0, 0, 0})),
        reach_(Reach(how.x, 0, std::min(block_of(kernel, shape, how)[2], shape[2])).length) {
    std::vector<std::int32_t> indices;
    for (std::int64_t c = 0; c < how.channels; ++c) {
      for (std::int64_t i = 0; i < how.y.count; ++i) {
        for (std::int64_t j = 0; j < how.x.count; ++j) {
          indices.push_back(static_cast<std::int32_t>(i * how.channels * reach_ +
                                                      c * (across_ ? 1 : reach_) +
                                                      j * how.x.dilation * step()));
        }
      }
    }
    // The element after a window is a gap.
    indices.resize(shape[3], -1);
    picks_ = loops().plan_picks(std::move(indices));
  }

  static Dims block_of(const Kernel& /*kernel*/, const Dims& shape, const volume::Unfold& /*how*/) {
    return {1, 1, std::max<std::int64_t>(8 * kTileElements / shape[3], 16), shape[3]};
  }
  static std::int64_t work_of(const Dims& block, const volume::Unfold& /*how*/) {
    return block.product();
  }

  void run(const Block& block) {
    const Reach columns(how_.x, block.start[2], block.size[2]);
    const std::int64_t row = how_.channels * reach_;
    float* source = source_.reserve(how_.y.count * row);
    for (std::int64_t i = 0; i < how_.y.count; ++i) {
      const std::int64_t y = block.start[1] * how_.y.stride + i * how_.y.dilation - how_.y.before;
      const bool inside = y >= 0 && y < how_.y.source;
      if (!inside || columns.inside != columns.length) std::fill_n(source + i * row, row, outside_);
      if (!inside) continue;
      const Dims from{block.start[0], 0, y, columns.start + columns.skipped};
      ports_.sources[0].read(across_ ? Tile{from, {2, 3, 1}, {1, columns.inside, how_.channels}}
                                     : Tile{from, {2, 1, 3}, {1, how_.channels, columns.inside}},
                             source + i * row + columns.skipped * step(),
                             Pitches{0, across_ ? how_.channels : reach_});
    }
    const Tile tile = block.tile({1, 2, 3});
    float* results = results_.reserve(tile.count());
    const float last =
        ports_.sources.size() == 3 ? ports_.read_one(2, {block.start[0], 0, 0, 0}) : 0;
    for (std::int64_t x = 0; x < block.size[2]; ++x)
      loops().pick(source + x * how_.x.stride * step(), picks_, last, results + x * block.size[3]);
    ports_.result.write(tile, results);
  }

 private:
  /// From one column of the source's rows to the next.
  std::int64_t step() const { return across_ ? how_.channels : 1; }

  const volume::Unfold& how_;
  Ports& ports_;
  bool across_;
  float outside_;
  std::int64_t reach_;
  Picks picks_;
  Floats source_;
  Floats results_;
};

}  // namespace
}  // namespace volumes

std::unique_ptr<Pattern> make_volume(const Kernel& kernel, const Dims& shape,
                                     const volume::Unfold& how) {
  return std::make_unique<volumes::Blocks<volumes::UnfoldWorker, volume::Unfold>>(kernel, shape,
                                                                                  how);
}

}  // namespace foveal::cpu
