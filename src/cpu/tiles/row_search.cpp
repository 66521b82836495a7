// The row search pattern: strips of columns, narrow enough that their sums stay in the cache.
#include "cpu/tiles/search_loops.hpp"
#include "cpu/tiles/tiles.hpp"

namespace foveal {
namespace cpu::row_search {
namespace {

constexpr int kStripColumns = 512;

void search_band(const RowSearch& search, const Kernel& kernel, const Memory& memory,
                 const Band& band) {
  const dialect::RowSearchParameters& how = search.how;
  const int width = static_cast<int>(band.size.width);
  const int height = static_cast<int>(band.size.height);
  const int radius = how.block / 2;
  const Pixels result(memory, kernel.outputs[0], band.image);
  const std::vector<std::int16_t> none(width, static_cast<std::int16_t>(no_disparity(how)));
  const auto write = [&](const std::int16_t* from, int x, std::int64_t y, int count) {
    copy_pixels(reinterpret_cast<const std::uint8_t*>(from), 2, result.at<std::uint8_t>(x, y),
                result.step(), count, 2);
  };
  for (std::int64_t y = band.first; y < band.end; ++y) write(none.data(), 0, y, width);

  const Pixels left(memory, kernel.after.inputs[0], band.image);
  const Pixels right(memory, kernel.after.inputs[1], band.image);
  const auto rows = [&](int y) {
    if (y >= textured_rows(how, height)) return RowPair{};
    return RowPair{left.at<std::uint8_t>(0, y), right.at<std::uint8_t>(0, y)};
  };
  const int top = std::max(static_cast<int>(band.first), radius);
  const int bottom = std::min(static_cast<int>(band.end), height - radius);
  const int columns = kStripColumns + how.block + 1;
  const std::int64_t bytes = std::int64_t{search.narrow() ? 2 : 4} * columns * how.candidates;
  const Workspace sums(bytes);
  std::array<std::int16_t, kStripColumns> results{};
  const int last = end_searched(how, width);
  for (int first = first_searched(how); top < bottom && first < last; first += kStripColumns) {
    std::memset(sums.data(), 0, bytes);
    std::vector<int> texture(columns);
    const int end = std::min(first + kStripColumns, last);
    for (int y = top - 2 * radius; y < bottom; ++y) {
      (search.narrow() ? search_loops().step_narrow : search_loops().step_wide)(
          {how, width, first, end, rows(y + radius), y > top ? rows(y - radius - 1) : RowPair{},
           sums.data(), texture.data(), y < top ? nullptr : results.data()});
      if (y >= top) write(results.data(), first, y, end - first);
    }
  }
}

}  // namespace
}  // namespace cpu::row_search

std::unique_ptr<cpu::Pattern> RowSearch::on_cpu(const Kernel& kernel) const {
  return cpu::pattern_of([this, &kernel](const cpu::Memory& memory) {
    // Each band first adds up a block of rows, so there is only one for each thread.
    const std::vector<cpu::Band> bands = cpu::cut_into_bands(kernel, how.block, 1);
    cpu::for_each_task(std::ssize(bands), [&](std::int64_t k) {
      cpu::row_search::search_band(*this, kernel, memory, bands[k]);
    });
  });
}

}  // namespace foveal
