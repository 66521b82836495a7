// Launch shapes of the unfold pattern.
#include <optional>
#include <ranges>

#include "gpu/volume/launch.hpp"

namespace foveal::gpu {
namespace volumes {
namespace {

using volume::reach_of;

// Measured on an H100.
/// About how many elements of each window a work-group takes, and its rows of windows.
constexpr int kWindowPiece = 192;
constexpr int kWindowRows = 4;
constexpr int kUnfoldedTile = 5 << 10;
constexpr int kUnfoldLeadBytes = 6 << 20;
constexpr int kMaxTileRows = 16;
/// The most elements that a plane of a tile is padded by.
constexpr int kSpare = 15;

std::optional<PatternWork> shape_staged(const VolumeRequest& request, const volume::Unfold& how) {
  Launch launch(request);
  const Dims& shape = request.shape;
  launch.choose_runs(3, std::min(16 / size_of(request.kernel.outputs[0].type), 8), shape[3]);
  const std::int64_t pieces = divide_up(shape[3], kWindowPiece);
  const std::int64_t runs = divide_up(shape[3] / launch.span, pieces);
  const std::int64_t taps = 1L * how.x.count * how.y.count;
  const std::int64_t channels =
      std::min(divide_up(runs * launch.span - 1, taps) + 1, divide_up(shape[3], taps));
  const std::int64_t rows = how.y.stride == 1 ? kWindowRows : kWindowRows / 2;
  const std::int64_t height = reach_of(how.y, rows);
  const std::int64_t widest = (kUnfoldedTile / channels - kSpare) / height;
  if (height > kMaxTileRows || widest < reach_of(how.x, 1)) return std::nullopt;
  const std::int64_t across = divide_up(shape[2], (widest - reach_of(how.x, 1)) / how.x.stride + 1);
  const std::int64_t columns = divide_up(shape[2], across);
  const std::int64_t width = reach_of(how.x, columns);
  if (channels * height * width > rows * columns * runs * launch.span) return std::nullopt;

  const std::vector<int> sources = launch.operands_of(0);
  const bool planar = sources.empty() || inner_axis(launch.operand(sources.front())) != 1;
  launch.define("PLANAR", planar);
  launch.define("TAPS_X", how.x.count);
  launch.define("TAPS_Y", how.y.count);
  launch.define("TILE_ELEMENTS", kUnfoldedTile);
  launch.define("HEIGHT", height);
  launch.define("AT_ONCE", height <= 6 ? 3 : 1);
  Division division = launch.divide(
      {shape[0], divide_up(shape[1], rows), across, divide_up(shape[3] / launch.span, runs)},
      {3, 2, 1, 0}, static_cast<int>(rows));
  division.lead = launch.lead({shape[0], how.channels, how.y.source, how.x.source},
                              division.threads, kUnfoldLeadBytes);
  // How often neighbouring threads meet in a bank of local memory, as they stage and as they read.
  const auto conflicts = [&](std::int64_t plane) {
    std::array<int, kLanes> staging{};
    std::array<int, kLanes> reading{};
    for (std::int64_t lane = 0; lane < kLanes; ++lane) {
      const std::int64_t element = lane % runs * launch.span;
      ++staging[(planar ? lane : lane % channels * plane + lane / channels) % kLanes];
      ++reading[(element / taps * plane + element % taps / how.x.count * how.y.dilation * width +
                 element % how.x.count * how.x.dilation + lane / runs * how.x.stride) %
                kLanes];
    }
    return std::ranges::max(staging) + 4 * std::ranges::max(reading);
  };
  const std::int64_t plane = std::ranges::min(
      std::views::iota(height * width, height * width + kSpare + 1), {}, conflicts);
  return launch.finish(
      "unfold_staged", {"kernels/volume/unfold_staged.h"},
      dialect::TileWork{division, how.y, how.x, how.channels, static_cast<int>(shape[3]),
                        divisor_of(runs), static_cast<int>(columns),
                        divisor_of(planar ? width : channels), static_cast<int>(width * channels),
                        static_cast<int>(width), static_cast<int>(plane)},
      1);
}

PatternWork shape_direct(const VolumeRequest& request, const volume::Unfold& how) {
  Launch launch(request);
  Dims counts = request.shape;
  launch.choose_runs(3, 4, counts[3]);
  // The taps of a planar window lie far apart, so there neighbouring threads take other windows.
  const std::vector<int> sources = launch.operands_of(0);
  const bool planar = !sources.empty() && inner_axis(launch.operand(sources.front())) == 3;
  const int abreast = !planar || launch.span < 4 || counts[2] < 12 ? 1 : counts[2] < 48 ? 4 : 8;
  launch.define("ABREAST", abreast);
  counts[3] = round_up(counts[3] / launch.span, abreast == 1 ? 1 : kLanes / abreast) * abreast;
  counts[2] = divide_up(counts[2], abreast);
  const int rows = launch.rows_for(counts, 8, 8);
  counts[2] = divide_up(counts[2], rows);
  Division division = launch.divide(counts, {3, 2, 1, 0}, rows);
  division.lead = launch.lead({request.shape[0], how.channels, how.y.source, how.x.source},
                              divide_up(division.threads, launch.threads), kUnfoldLeadBytes);
  return launch.finish("unfold", {"kernels/volume/unfold.h"},
                       dialect::WindowWork{division, how.y, how.x, how.channels,
                                           static_cast<int>(request.shape[3])});
}

}  // namespace
}  // namespace volumes

PatternWork shape_volume(const VolumeRequest& request, const volume::Unfold& how) {
  auto staged = volumes::shape_staged(request, how);
  return staged ? std::move(*staged) : volumes::shape_direct(request, how);
}

}  // namespace foveal::gpu
