// The stretch pattern. A "row" here has all of a block's channels, in the order of the output.
#include "cpu/volume/blocks.hpp"

namespace foveal::cpu {
namespace volumes {
namespace {

class StretchWorker {
 public:
  StretchWorker(const Kernel& kernel, const Dims& /*shape*/, const volume::Stretch& how,
                Ports& ports)
      : how_(how),
        ports_(ports),
        type_(kernel.before.values[kernel.before.results[0]].type),
        across_(runs_across(kernel, how)),
        gap_(how.spread() ? ports.read_one(1, {0, 0, 0, 0}) : 0) {}

  static Dims block_of(const Kernel& kernel, const Dims& shape, const volume::Stretch& how) {
    if (how.greatest) return {1, 1, 32, round_up(kTileElements / how.channels + 1, kMostLanes)};
    if (!runs_across(kernel, how)) return {1, 64 / shape[3], 256, kTileElements};
    const std::int64_t channels = std::min(shape[1], kTileElements / 2);
    return {1, channels, 32, kTileElements / channels};
  }
  static std::int64_t work_of(const Dims& block, const volume::Stretch& how) {
    return block.product() * (how.greatest ? how.channels : 1);
  }

  void run(Block block) {
    if (how_.greatest) block.size[1] = how_.channels;
    find_columns(block);
    find_rows(block);
    float* upper = upper_.reserve(count_);
    float* lower = lower_.reserve(count_);
    // Short rows are written several at a time.
    const std::int64_t batch = how_.greatest ? 1 : divide_up(kTileElements, count_);
    float* results = results_.reserve(batch * count_);
    dialect::Between held{-2, -2, 0};
    read_rows_ = {0, 0};
    for (std::int64_t y = 0; y < block.size[2]; y += batch) {
      const std::int64_t rows = std::min(batch, block.size[2] - y);
      for (std::int64_t i = 0; i < rows; ++i) {
        const dialect::Between& own = rows_[y + i];
        float* row = results + i * count_;
        if (!how_.linear) {
          make_row(block, own.first, row);
          continue;
        }
        if (own.first != held.first) {
          own.first == held.second ? std::swap(upper, lower) : make_row(block, own.first, upper);
          make_row(block, own.second, lower);
          held = own;
        }
        loops().mix(upper, lower, &own.weight, 0, count_, row);
      }
      const Dims at{block.start[0], block.start[1], block.start[2] + y, block.start[3]};
      how_.greatest ? write_greatest(at, block.size[3], results)
                    : ports_.result.write(tile_of(at, rows, block.size[1], block.size[3]), results);
    }
  }

 private:
  static bool runs_across(const Kernel& kernel, const volume::Stretch& how) {
    return !how.greatest && volume::inner_axis(kernel.outputs.front()) == 1;
  }

  Tile tile_of(const Dims& start, std::int64_t rows, std::int64_t channels,
               std::int64_t columns) const {
    return across_ ? Tile{start, {2, 3, 1}, {rows, columns, channels}}
                   : Tile{start, {2, 1, 3}, {rows, channels, columns}};
  }

  void find_rows(const Block& block) {
    if (std::exchange(rows_found_for_, block.start[2]) == block.start[2]) return;
    rows_.clear();
    bottom_ = 0;
    for (std::int64_t y = block.start[2]; y < block.start[2] + block.size[2]; ++y) {
      const auto& row =
          rows_.emplace_back(dialect::find_between(how_.y, static_cast<int>(y), how_.spread()));
      bottom_ = std::max({bottom_, row.first + 1, row.second + 1});
    }
  }

  /// Where each element of a row comes from, in the piece of the source's row that is read.
  void find_columns(const Block& block) {
    const std::pair key(block.start[3], block.size[1]);
    if (std::exchange(columns_found_for_, key) == key) return;
    const std::int64_t channels = block.size[1];
    const std::int64_t width = how_.greatest ? round_up(block.size[3], kMostLanes) : block.size[3];
    columns_.clear();
    left_ = how_.x.source;
    int right = 0;
    for (std::int64_t i = 0; i < width; ++i) {
      const auto x = static_cast<int>(block.start[3] + std::min(i, block.size[3] - 1));
      const auto& column = columns_.emplace_back(dialect::find_between(how_.x, x, how_.spread()));
      if (column.first < 0) continue;
      left_ = std::min(left_, column.first);
      right = std::max(column.first, column.second) + 1;
    }
    source_width_ = std::max(right - left_, 0);
    count_ = width * channels;
    if (has_vectors(block)) return;
    std::vector<std::int32_t> firsts(count_);
    std::vector<std::int32_t> seconds(count_);
    weights_.assign(count_ + kMostLanes, 0);
    for (std::int64_t c = 0; c < channels; ++c) {
      const auto index = [&](std::int64_t x) {
        if (x < 0) return -1;
        return static_cast<int>(across_ ? (x - left_) * channels + c
                                        : c * source_width_ + x - left_);
      };
      for (std::int64_t i = 0; i < width; ++i) {
        const std::int64_t at = across_ ? i * channels + c : c * width + i;
        firsts[at] = index(columns_[i].first);
        seconds[at] = index(columns_[i].second);
        weights_[at] = columns_[i].weight;
      }
    }
    firsts_ = loops().plan_picks(std::move(firsts));
    seconds_ = loops().plan_picks(std::move(seconds));
  }

  /// Whether each column's channels are worth a loop of their own.
  bool has_vectors(const Block& block) const { return across_ && block.size[1] >= kMostLanes; }

  void mix_columns(const float* source, std::int64_t channels, float* to) const {
    const auto at = [&](int x) { return source + (x - left_) * channels; };
    for (const dialect::Between& column : columns_) {
      if (column.first < 0) {
        loops().fill(gap_, channels, to);
      } else if (how_.linear) {
        loops().mix(at(column.first), at(column.second), &column.weight, 0, channels, to);
      } else {
        std::copy_n(at(column.first), channels, to);
      }
      to += channels;
    }
  }

  /// Short rows are read several at a time, unless the result skips many.
  const float* source_row(const Block& block, int y) {
    const std::int64_t each = block.size[1] * source_width_;
    const std::int64_t batch =
        how_.y.source > 2L * how_.y.result ? 1 : divide_up(kTileElements, each + 1);
    float* rows = source_.reserve(batch * each);
    if (y < read_rows_.first || y >= read_rows_.second) {
      read_rows_ = {y, std::min<std::int64_t>(y + batch, bottom_)};
      const Dims start{block.start[0], block.start[1], y, left_};
      ports_.sources[0].read(tile_of(start, read_rows_.second - y, block.size[1], source_width_),
                             rows);
    }
    return rows + (y - read_rows_.first) * each;
  }

  /// Row `y` of the source, at the result's columns.
  void make_row(const Block& block, int y, float* to) {
    if (y < 0) return loops().fill(gap_, count_, to);
    const float* source = source_row(block, y);
    if (has_vectors(block)) return mix_columns(source, block.size[1], to);
    loops().pick(source, firsts_, gap_, to);
    if (!how_.linear) return;
    float* second = spare_.reserve(count_);
    loops().pick(source, seconds_, gap_, second);
    loops().mix(to, second, weights_.data(), 1, count_, to);
  }

  void write_greatest(const Dims& start, std::int64_t columns, float* row) {
    if (how_.linear && type_ != DType::float32) {
      const auto count = static_cast<int>(round_up(count_, kStageBlock));
      const std::array<void*, 3> arrays{row, spare_.reserve(count_), row};
      narrower(DType::float32, type_)(arrays.data(), arrays.data() + 1, count);
      widener(type_, DType::float32)(arrays.data() + 1, arrays.data() + 2, count);
    }
    const std::int64_t width = count_ / how_.channels;
    const Columns lines{row, how_.channels, width, 1, tops_.reserve(width), places_.reserve(width)};
    loops().find_greatest(lines);
    ports_.result.write(tile_of(start, 1, 1, columns),
                        how_.greatest == volume::Greatest::value ? lines.tops : lines.others);
  }

  const volume::Stretch& how_;
  Ports& ports_;
  DType type_;
  bool across_;
  float gap_;

  std::int64_t rows_found_for_ = -1;
  std::vector<dialect::Between> rows_;
  /// The end of the source's rows that the block needs, and the range of those in `source_`.
  int bottom_ = 0;
  std::pair<std::int64_t, std::int64_t> read_rows_;

  std::pair<std::int64_t, std::int64_t> columns_found_for_{-1, -1};
  int left_ = 0;
  std::int64_t source_width_ = 0;
  /// The elements of a row.
  std::int64_t count_ = 0;
  std::vector<dialect::Between> columns_;
  Picks firsts_;
  Picks seconds_;
  std::vector<float> weights_;
  Floats source_, upper_, lower_, results_, spare_, tops_, places_;
};

}  // namespace
}  // namespace volumes

std::unique_ptr<Pattern> make_volume(const Kernel& kernel, const Dims& shape,
                                     const volume::Stretch& how) {
  return std::make_unique<volumes::Blocks<volumes::StretchWorker, volume::Stretch>>(kernel, shape,
                                                                                    how);
}

}  // namespace foveal::cpu
