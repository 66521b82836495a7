// Resampling in floats, for any type and window. The pass across takes kWindowRows rows at once as
// a vector's lanes, so that no tap needs a shuffle. Two common cases take a row at a time instead.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/resample/blend.hpp"
#include "cpu/resample/picks.hpp"
#include "cpu/resample/sampler.hpp"
#include "cpu/resample/windows.hpp"

namespace foveal::cpu {
namespace {

/// The pass across takes about so many source columns at a time, which then stay in the cache.
constexpr int kBlockColumns = 160;
constexpr int kMaxBlockOutputs = 128;

template <class Weight>
class Sums final : public Sampler {
 public:
  Sums(Resize resize, Weighting weighting, DType type, const Weighing<Weight>& weighing)
      : weighing_(weighing),
        type_(type),
        widen_(widener(type, DType::float32)),
        narrow_(narrower(DType::float32, type)),
        ending_(ending_of(resize, weighting, type)),
        across_(resize.x, weighting, type, true),
        down_(resize.y, weighting, type, false),
        width_(resize.x.count),
        columns_(static_cast<int>(across_.positions.size())) {
    const std::int64_t outputs = 1L * kBlockColumns * width_ / columns_ / kWindowRows * kWindowRows;
    block_ = static_cast<int>(std::clamp<std::int64_t>(outputs, kWindowRows, kMaxBlockOutputs));
    for (int x = 0; x < width_; x += block_) {
      block_columns_ = std::max(block_columns_, end_of_block(x) - across_.first[x]);
    }
    if constexpr (sizeof(Weight) == 4) {
      if (weighting < Weighting::cubic && resize.x.source > 1) pairs_.emplace(across_);
      columns_ = across_.length();
    }
    if (weighting == Weighting::cubic && type == DType::uint8) pick_bytes();
  }

  void run(RowPort& port, int first, int last) const override {
    const int at_once = picks_ || pairs_ ? 1 : kWindowRows;
    const Batch batch(*this, port.channels, at_once);
    // Rows after the first pass, in a ring.
    const std::int64_t pitch = round_up(width_, kStageBlock) + kWindowRows;
    const std::int64_t capacity = round_up(down_.most_taps - 1, at_once) + at_once;
    const PlaneBuffer between(port.channels, 4 * pitch * capacity);
    const PlaneBuffer sums(1, 4 * pitch);
    const PlaneBuffer result(port.channels, pitch * size_of(type_));
    std::vector<const float*> rows(down_.most_taps);

    const int base = down_.first[first];
    const int end = down_.first[last - 1] + down_.taps(last - 1);
    for (int y = first, made = base; y < last; ++y) {
      const int taps = down_.taps(y);
      for (; made < down_.first[y] + taps; made += at_once) {
        Lines<float> to = between.lines<float>();
        to.first += (made - base) % capacity * pitch;
        if (at_once == 1) {
          pick_across(port, batch, made, to);
          continue;
        }
        read_rows(port, batch, made, std::min(end - made, kWindowRows));
        for (int c = 0; c < port.channels; ++c)
          pass_across(batch, c, to.first + c * to.pitch, pitch);
      }
      for (int k = 0; k < taps; ++k)
        rows[k] = between.plane<float>(0) + (down_.first[y] + k - base) % capacity * pitch;
      for (int c = 0; c < port.channels; ++c) {
        const std::ptrdiff_t shift = c * between.lines<float>().pitch;
        const Weight* weights = &down_.weights[down_.starts[y]];
        if (const auto down = weighing_.down_to(type_)) {
          down(rows.data(), shift, weights, taps, ending_, result.planes()[c], width_);
          continue;
        }
        weighing_.down(rows.data(), shift, weights, taps, ending_, sums.planes()[0], width_);
        convert(narrow_, sums.planes()[0], result.planes()[c], width_);
      }
      port.write(y, result.planes());
    }
  }

 private:
  /// One thread's memory for a pass across.
  struct Batch {
    Batch(const Sums& sums, int channels, int rows)
        : pitch(static_cast<int>(
              round_up((sums.type_ == DType::uint8 ? 1L : 4L) * (sums.columns_ + kStageBlock),
                       128) +
              64)),
          source(channels, 1L * rows * pitch),
          halves(channels, size_of(sums.type_) == 2 ? 2L * sums.columns_ : 0),
          words(kWindowRows * (sums.block_columns_ + 16L)),
          lines(4L * kWindowRows * (sums.block_columns_ + 16)),
          outputs(4L * kWindowRows * kMaxBlockOutputs),
          rounded(4L * kWindowRows * kMaxBlockOutputs) {
      // Rows and outputs past the last are weighed too, where stray subnormals would be slow.
      std::fill_n(outputs.data<float>(), kWindowRows * kMaxBlockOutputs, 0.0F);
    }

    int pitch;
    /// Rows of bytes, or else of floats.
    PlaneBuffer source;
    PlaneBuffer halves;
    Workspace words;
    Workspace lines;
    Workspace outputs;
    Workspace rounded;
  };

  int end_of_block(int x) const {
    const int last = std::min(x + block_, width_) - 1;
    return across_.first[last] + across_.taps(last);
  }

  void pick_bytes() {
    // Windows at the edge are short, and their padding lies past the row.
    Picks picks = Picks::of_bytes(across_.first, columns_ + 3, 1, 2);
    if (!picks.usable()) return;
    picks_ = std::move(picks);
    pick_weights_.resize(2 * round_up(width_, kStageBlock));
    for (int x = 0; x < width_; ++x) {
      for (int k = 0; k < across_.taps(x); ++k) {
        const auto weight =
            static_cast<int>(across_.weights[across_.starts[x] + k] * (1 << CURVE_BITS));
        pick_weights_[x + (x / kStageBlock + k / 2) * kStageBlock] |= (weight & 0xffffU)
                                                                      << k % 2 * 16;
      }
    }
  }

  void read_row(RowPort& port, const Batch& batch, int ordinal, const RowPlanes& row) const {
    const RowPlanes& planes = size_of(type_) == 2 ? batch.halves.planes() : row;
    const int y = down_.row(ordinal);
    if (across_.contiguous) {
      port.read(y, across_.positions.front(), columns_, planes);
    } else {
      port.read(y, {across_.positions, across_.in_pairs, down_.row(ordinal + 1) - y}, planes);
    }
    for (int c = 0; size_of(type_) == 2 && c < port.channels; ++c)
      convert(widen_, planes[c], row[c], columns_);
  }

  void read_rows(RowPort& port, const Batch& batch, int first, int count) const {
    for (int r = 0; r < kWindowRows; ++r) {
      RowPlanes row = batch.source.planes();
      for (int c = 0; c < port.channels; ++c) row[c] += 1L * r * batch.pitch;
      if (r < count) read_row(port, batch, first + r, row);
      for (int c = 0; r >= count && c < port.channels; ++c) std::fill_n(row[c], batch.pitch, 0);
    }
  }

  /// The pass across of one row.
  void pick_across(RowPort& port, const Batch& batch, int ordinal, Lines<float> to) const {
    read_row(port, batch, ordinal, batch.source.planes());
    if (picks_)
      return blend().fours_across(batch.source.template lines<const std::uint8_t>(),
                                  picks_->tables(pick_weights_.data()), to, width_);
    for (int c = 0; c < port.channels; ++c)
      blend().floats_across(batch.source.planes()[c], pairs_->tables(), to.first + c * to.pitch,
                            width_);
  }

  /// Channel `c` of the batch, to kWindowRows rows from `to` on.
  void pass_across(const Batch& batch, int c, float* to, std::int64_t pitch) const {
    const Blend& routines = blend();
    const std::uint8_t* source = batch.source.planes()[c];
    auto* lines = batch.lines.template data<float>();
    auto* outputs = batch.outputs.template data<float>();
    for (int x = 0; x < width_; x += block_) {
      const int origin = across_.first[x];
      const int columns = end_of_block(x) - origin;
      if (type_ == DType::uint8) {
        const int words = (columns + 3) / 4;
        routines.transpose_words(source + origin, batch.pitch, batch.words.data(), kWindowRows,
                                 words);
        routines.spread_bytes(batch.words.template data<std::int32_t>(), lines, words);
      } else {
        routines.transpose_words(source + 4L * origin, batch.pitch, lines, kWindowRows, columns);
      }
      const int count = std::min(block_, width_ - x);
      weighing_.across(lines, origin, across_.from(x), ending_, outputs, count);
      if (sizeof(Weight) == 8 && type_ != DType::float32) {
        convert(narrow_, outputs, batch.rounded.data(), 1L * count * kWindowRows);
        convert(widen_, batch.rounded.data(), outputs, 1L * count * kWindowRows);
      }
      for (std::int64_t k = 0; k < count; k += kWindowRows) {
        routines.transpose_words(outputs + k * kWindowRows, 4 * kWindowRows, to + x + k, pitch,
                                 kWindowRows);
      }
    }
  }

  const Weighing<Weight>& weighing_;
  DType type_;
  Stage widen_;
  Stage narrow_;
  Ending ending_;
  ListedWindows<Weight> across_;
  ListedWindows<Weight> down_;
  int width_;
  int columns_;
  /// Outputs that the pass across makes at a time, and the most columns that those need.
  int block_;
  int block_columns_ = 0;
  /// With either of these, the pass across takes a row at a time.
  std::optional<FloatPairs> pairs_;
  std::optional<Picks> picks_;
  std::vector<std::uint32_t> pick_weights_;
};

}  // namespace

std::unique_ptr<Sampler> make_sums(Resize resize, Weighting weighting, DType type) {
  if (sampling_of(weighting, type) == Sampling::window)
    return std::make_unique<Sums<double>>(resize, weighting, type, blend().doubles);
  return std::make_unique<Sums<float>>(resize, weighting, type,
                                       is_curve(weighting) ? blend().fused_floats : blend().floats);
}

}  // namespace foveal::cpu
