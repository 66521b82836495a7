// Several rows make one tile, and steps on the values for each channel run only once.
#include "cpu/volume/channel_map.hpp"

#include "cpu/volume/blocks.hpp"

namespace foveal::cpu {
namespace volumes {
namespace {

struct ChannelMap {};

class ChannelMapWorker {
 public:
  ChannelMapWorker(const Kernel& /*kernel*/, const Dims& /*shape*/, const ChannelMap& /*how*/,
                   Ports& ports)
      : ports_(ports) {}

  static Dims block_of(const Kernel& /*kernel*/, const Dims& shape, const ChannelMap& /*how*/) {
    return {1, 1, 2 * kTileElements / shape[3], 2 * kTileElements};
  }
  static std::int64_t work_of(const Dims& block, const ChannelMap& /*how*/) {
    return block.product();
  }

  void run(const Block& block) { ports_.result.write(block.tile({1, 2, 3}), nullptr); }

 private:
  Ports& ports_;
};

bool suits_tiles(const Kernel& kernel) {
  const Program& program = kernel.after;
  bool plain = !kernel.ragged && !program.steps.empty() && kernel.extents[0].height > 1 &&
               kernel.extents[0].width > 0 && kernel.batch > 0;
  Kernel::for_each_operand(kernel, [&](const Operand& one) {
    plain = plain && one.channels == 1 && one.shift_x + one.shift_y == 0 && !one.mosaic;
  });
  // A plain map does as well where a row is long enough to pay for its own values.
  const auto is_per_channel = [&](const Operand& input) {
    const int axis = sole_axis(input);
    return axis >= 2 && kernel.extents[0].width <= (axis == 2 ? 32 : 1) * kTileElements;
  };
  return plain && std::ranges::any_of(program.inputs, is_per_channel) &&
         std::ranges::all_of(program.steps,
                             [](const Step& step) { return step.formula != nullptr; }) &&
         std::ranges::all_of(kernel.uniforms, [](const Uniform& one) { return one.period == 1; });
}

}  // namespace
}  // namespace volumes

std::unique_ptr<Pattern> make_channel_map(const Kernel& kernel) {
  if (!volumes::suits_tiles(kernel)) return nullptr;
  const Extent& size = kernel.extents[0];
  return std::make_unique<volumes::Blocks<volumes::ChannelMapWorker, volumes::ChannelMap>>(
      kernel, Dims{kernel.batch, 1, size.height, size.width}, volumes::ChannelMap{});
}

}  // namespace foveal::cpu
