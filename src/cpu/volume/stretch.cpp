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
    if (!runs_across(kernel, how)) return {1, 256 / shape[3], 64, kTileElements};
    const std::int64_t channels = std::min(shape[1], kTileElements / 8);
    return {1, channels, 32, kTileElements / channels};
  }
  static std::int64_t work_of(const Dims& block, const volume::Stretch& how) {
    return block.product() * (how.greatest ? how.channels : 1);
  }

  void run(Block block) {
    if (how_.greatest) block.size[1] = how_.channels;
    find_columns(block);
    float* upper = upper_.reserve(count_);
    float* lower = lower_.reserve(count_);
    float* mixed = mixed_.reserve(count_);
    dialect::Between held{-2, -2, 0};
    for (Dims at = block.start; at[2] < block.start[2] + block.size[2]; ++at[2]) {
      const auto rows = dialect::find_between(how_.y, static_cast<int>(at[2]), how_.spread());
      if (rows.first != held.first) {
        if (how_.linear && rows.first == held.second) {
          std::swap(upper, lower);
        } else {
          read_row(block, rows.first, upper);
        }
        if (how_.linear) read_row(block, rows.second, lower);
        held = rows;
      }
      if (how_.linear) loops().mix(upper, lower, &rows.weight, 0, count_, mixed);
      float* row = how_.linear ? mixed : upper;
      if (how_.greatest) {
        write_greatest(at, block.size[3], row);
      } else {
        ports_.result.write(tile_of(at, block.size[1], block.size[3]), row);
      }
    }
  }

 private:
  static bool runs_across(const Kernel& kernel, const volume::Stretch& how) {
    return !how.greatest && volume::inner_axis(kernel.outputs.front()) == 1;
  }

  Tile tile_of(const Dims& start, std::int64_t channels, std::int64_t columns) const {
    return across_ ? Tile{start, 3, columns, 1, channels} : Tile{start, 1, channels, 3, columns};
  }

  /// Where each element of a row comes from, in the piece of the source's row that is read.
  void find_columns(const Block& block) {
    const std::pair key(block.start[3], block.size[1]);
    if (std::exchange(found_for_, key) == key) return;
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
    firsts_.assign(count_ + kMostLanes, 0);
    seconds_.assign(count_ + kMostLanes, 0);
    weights_.assign(count_ + kMostLanes, 0);
    for (std::int64_t c = 0; c < channels; ++c) {
      // The element after the piece is the value in the gaps.
      const auto index = [&](std::int64_t x) {
        if (x < 0) return source_width_ * channels;
        return across_ ? (x - left_) * channels + c : c * source_width_ + x - left_;
      };
      for (std::int64_t i = 0; i < width; ++i) {
        const std::int64_t at = across_ ? i * channels + c : c * width + i;
        firsts_[at] = static_cast<std::int32_t>(index(columns_[i].first));
        seconds_[at] = static_cast<std::int32_t>(index(columns_[i].second));
        weights_[at] = columns_[i].weight;
      }
    }
  }

  /// Whether each column's channels are worth a loop of their own.
  bool has_vectors(const Block& block) const { return across_ && block.size[1] >= kMostLanes; }

  void mix_columns(const float* source, std::int64_t channels, float* to) const {
    const auto at = [&](int x) { return source + (x - left_) * channels; };
    for (const dialect::Between& column : columns_) {
      if (column.first < 0) {
        std::fill_n(to, channels, gap_);
      } else if (how_.linear) {
        loops().mix(at(column.first), at(column.second), &column.weight, 0, channels, to);
      } else {
        std::copy_n(at(column.first), channels, to);
      }
      to += channels;
    }
  }

  void read_row(const Block& block, int y, float* to) {
    if (y < 0) {
      std::fill_n(to, count_, gap_);
      return;
    }
    const Tile tile =
        tile_of({block.start[0], block.start[1], y, left_}, block.size[1], source_width_);
    float* source = source_.reserve(tile.count() + 1);
    ports_.sources[0].read(tile, source, tile.columns);
    if (has_vectors(block)) return mix_columns(source, block.size[1], to);
    source[tile.count()] = gap_;
    loops().pick(source, firsts_.data(), count_, to);
    if (!how_.linear) return;
    float* second = spare_.reserve(count_);
    loops().pick(source, seconds_.data(), count_, second);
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
    ports_.result.write({start, 1, 1, 3, columns},
                        how_.greatest == volume::Greatest::value ? lines.tops : lines.others);
  }

  const volume::Stretch& how_;
  Ports& ports_;
  DType type_;
  bool across_;
  float gap_;

  std::pair<std::int64_t, std::int64_t> found_for_{-1, -1};
  int left_ = 0;
  std::int64_t source_width_ = 0;
  /// The elements of a row.
  std::int64_t count_ = 0;
  std::vector<dialect::Between> columns_;
  std::vector<std::int32_t> firsts_;
  std::vector<std::int32_t> seconds_;
  std::vector<float> weights_;
  Floats source_, upper_, lower_, mixed_, spare_, tops_, places_;
};

}  // namespace
}  // namespace volumes

std::unique_ptr<Pattern> make_volume(const Kernel& kernel, const Dims& shape,
                                     const volume::Stretch& how) {
  return std::make_unique<volumes::Blocks<volumes::StretchWorker, volume::Stretch>>(kernel, shape,
                                                                                    how);
}

}  // namespace foveal::cpu
