// The lines pattern. Vectors run across neighbouring lines, or else along one that is long.
#include "cpu/volume/blocks.hpp"

namespace foveal::cpu {
namespace volumes {
namespace {

class LinesWorker {
 public:
  LinesWorker(const Kernel& /*kernel*/, const Dims& /*shape*/, const volume::Lines& how,
              Ports& ports)
      : how_(how), ports_(ports) {}

  static Dims block_of(const Kernel& kernel, const Dims& shape, const volume::Lines& how) {
    const std::vector<Operand>& inputs = kernel.before.inputs;
    const bool adjacent = !inputs.empty() && volume::inner_axis(inputs.front()) == 3;
    const bool alone = how.lanes() >= kMostLanes && (adjacent || how.length > 1 << 16);
    return {1, 1, alone ? 1 : round_up(2 * kTileElements / how.length + 1, kMostLanes), shape[3]};
  }
  static std::int64_t work_of(const Dims& block, const volume::Lines& how) {
    return block[2] * how.length;
  }

  void run(const Block& block) {
    const int lanes = how_.lanes();
    const std::int64_t count = block.size[2];
    const std::int64_t width = round_up(count, divide_up(kMostLanes, lanes));
    const Columns lines{values_.reserve(round_up(how_.length, lanes) * width),
                        how_.length,
                        width,
                        lanes,
                        tops_.reserve(lanes * width),
                        others_.reserve(lanes * width)};
    Tile tile{block.start, 3, how_.length, 2, count};
    if (width == 1) tile = {block.start, 2, 1, 3, how_.length};
    ports_.sources[0].read(tile, lines.values, width);
    if (how_.greatest) {
      loops().find_greatest(lines);
      ports_.result.write({block.start, 3, 1, 2, count},
                          how_.greatest == volume::Greatest::value ? lines.tops : lines.others);
      return;
    }
    loops().share(lines, how_.rate);
    for (std::int64_t i = 1; count != width && i < how_.length; ++i)
      std::copy_n(lines.values + i * width, count, lines.values + i * count);
    ports_.result.write(tile, lines.values);
  }

 private:
  const volume::Lines& how_;
  Ports& ports_;
  Floats values_;
  Floats tops_;
  Floats others_;
};

}  // namespace
}  // namespace volumes

std::unique_ptr<Pattern> make_volume(const Kernel& kernel, const Dims& shape,
                                     const volume::Lines& how) {
  return std::make_unique<volumes::Blocks<volumes::LinesWorker, volume::Lines>>(
      kernel, volume::join_positions(kernel, shape), how);
}

}  // namespace foveal::cpu
