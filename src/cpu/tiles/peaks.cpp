// The arcs and peaks patterns.
#include "plan/peaks.hpp"

#include "cpu/tiles/peak_loops.hpp"
#include "cpu/tiles/tiles.hpp"
#include "gpu/kernels/peaks/arc.h"

namespace foveal {
namespace cpu::peaks {
namespace {

constexpr int kBandRows = 16;

/// Calls `fill(y, row)` for the band's rows, which start as zeros. An image's last band also clears
/// the result's rows below it.
template <class T, class Fill>
void write_band(const Kernel& kernel, const Memory& memory, Extent size, const Band& band,
                Fill fill) {
  const Pixels result(memory, kernel.outputs[0], band.image);
  for (auto y = band.first; y < (band.end == band.size.height ? size.height : band.end); ++y) {
    std::fill_n(result.at<T>(0, y), size.width, 0);
    if (y < band.end) fill(y, result.at<T>(0, y));
  }
}

void find_arcs(const Arcs& how, const Kernel& kernel, const SourceChain& chain,
               const Memory& memory, const Band& band) {
  const auto [width, height] = band.size;
  PaddedRows source(kernel, chain, memory, Border::replicate, 0, 2 * RING_RADIUS + 1);
  const std::vector<Operand>& tables = kernel.after.inputs;
  const int threshold =
      tables.empty() ? how.threshold : *Pixels(memory, tables[0], band.image).at<std::uint8_t>(0);
  const std::int64_t pitch = width + 128;
  std::vector<std::uint8_t> strengths(3 * pitch);
  const std::int64_t inner = std::max<std::int64_t>(width - 2 * RING_RADIUS, 0);
  // From the first column with a whole ring.
  const auto row = [&](std::int64_t y) { return &strengths[(y + 1) % 3 * pitch + 32]; };
  const auto fill = [&](std::int64_t y) {
    const std::int64_t count = y >= RING_RADIUS && y < height - RING_RADIUS ? inner : 0;
    std::array<const std::uint8_t*, 2 * RING_RADIUS + 1> rows{};
    for (int i = 0; count > 0 && i < std::ssize(rows); ++i) {
      rows[i] = source.row(band.image, y - RING_RADIUS + i) + RING_RADIUS;
    }
    if (count > 0) peak_loops().arcs(rows.data(), count, threshold, row(y));
    std::fill(row(y) + count, row(y) + inner + 1, 0);
  };
  fill(band.first - 1);
  fill(band.first);
  write_band<std::uint8_t>(kernel, memory, how.size, band, [&](std::int64_t y, std::uint8_t* to) {
    fill(y + 1);
    const std::array<const std::uint8_t*, 3> rows{row(y - 1), row(y), row(y + 1)};
    if (how.suppress) return peak_loops().suppress(rows.data(), inner, to + RING_RADIUS);
    std::copy_n(rows[1], inner, to + RING_RADIUS);
  });
}

void find_peaks(const Peaks& how, const Kernel& kernel, const SourceChain& chain,
                const Memory& memory, const Band& band) {
  const Pixels image(memory, kernel.after.inputs[0], band.image);
  const float least =
      std::fmax(*Pixels(memory, kernel.after.inputs[1], band.image).at<float>(0), 0.0F);
  SourceRows mask(chain, memory, band.size.width);
  write_band<float>(kernel, memory, how.size, band, [&](std::int64_t y, float* to) {
    if (y == 0 || y == band.size.height - 1) return;
    const std::array<const float*, 3> rows{image.at<float>(0, y - 1), image.at<float>(0, y),
                                           image.at<float>(0, y + 1)};
    peak_loops().peaks(rows.data(), mask.read(band.image, y, 0, band.size.width)[0],
                       band.size.width, least, to);
  });
}

template <class How, class Find>
std::unique_ptr<Pattern> over_bands(const How& how, const Kernel& kernel, Find find) {
  return pattern_of(
      [&how, &kernel, find, chain = std::make_shared<SourceChain>(kernel)](const Memory& memory) {
        const std::vector<Band> bands = cut_into_bands(kernel, kBandRows);
        for_each_task(std::ssize(bands),
                      [&](std::int64_t k) { find(how, kernel, *chain, memory, bands[k]); });
      });
}

}  // namespace
}  // namespace cpu::peaks

std::unique_ptr<cpu::Pattern> Arcs::on_cpu(const Kernel& kernel) const {
  return cpu::peaks::over_bands(*this, kernel, cpu::peaks::find_arcs);
}

std::unique_ptr<cpu::Pattern> Peaks::on_cpu(const Kernel& kernel) const {
  return cpu::peaks::over_bands(*this, kernel, cpu::peaks::find_peaks);
}

}  // namespace foveal
