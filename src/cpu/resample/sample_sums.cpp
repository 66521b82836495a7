// Resampling in floats, for any type and window. The pass across takes kWindowRows rows at once as
// a vector's lanes, so that no tap needs a shuffle.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/resample/blend.hpp"
#include "cpu/resample/sampler.hpp"

namespace foveal::cpu {
namespace {

/// The pass across takes about so many source columns at a time, which then stay in the cache.
constexpr int kBlockColumns = 160;
constexpr int kMaxBlockOutputs = 128;

/// The windows along an axis, over only those source positions that are worth reading.
template <class Weight>
struct ListedWindows {
  ListedWindows(Axis axis, Weighting weighting, bool across) {
    AxisWindows all(axis, weighting, false, across);
    const int origin = all.first.front();
    const int span = all.first.back() + all.taps(axis.count - 1) - origin;
    // Fetching single columns costs several times as much as converting whole rows.
    contiguous = across && span <= 3 * std::ssize(all.weights);
    for (int i = 0; i < axis.count; ++i) {
      const int end = all.first[i] + all.taps(i);
      int next = positions.empty() ? origin : positions.back() + 1;
      if (!contiguous) next = std::max(next, all.first[i]);
      for (; next < end; ++next) positions.push_back(next);
      first.push_back(static_cast<int>(positions.size()) - (next - all.first[i]));
      most_taps = std::max(most_taps, all.taps(i));
    }
    starts = std::move(all.starts);
    weights.assign(all.weights.begin(), all.weights.end());
  }

  int taps(int i) const { return starts[i + 1] - starts[i]; }
  Windows<Weight> from(int i) const { return {&first[i], &starts[i], weights.data()}; }

  std::vector<int> positions;
  bool contiguous;
  /// Counted in `positions`.
  std::vector<int> first;
  std::vector<int> starts;
  std::vector<Weight> weights;
  int most_taps = 0;
};

void convert(Stage stage, const void* from, void* to, std::int64_t count) {
  stage(&from, &to, static_cast<int>(round_up(count, kStageBlock)));
}

template <class Weight>
class Sums final : public Sampler {
 public:
  Sums(Resize resize, Weighting weighting, DType type, const Weighing<Weight>& weighing)
      : weighing_(weighing),
        type_(type),
        widen_(widener(type, DType::float32)),
        narrow_(narrower(DType::float32, type)),
        ending_{dialect::sum_offset(static_cast<int>(weighting)),
                dialect::sum_scale(resize.x, resize.y, static_cast<int>(weighting)),
                !is_float(type)},
        across_(resize.x, weighting, true),
        down_(resize.y, weighting, false),
        last_row_(resize.y.source - 1),
        width_(resize.x.count),
        columns_(static_cast<int>(across_.positions.size())) {
    const std::int64_t outputs = 1L * kBlockColumns * width_ / columns_ / kWindowRows * kWindowRows;
    block_ = static_cast<int>(std::clamp<std::int64_t>(outputs, kWindowRows, kMaxBlockOutputs));
    for (int x = 0; x < width_; x += block_) {
      block_columns_ = std::max(block_columns_, end_of_block(x) - across_.first[x]);
    }
  }

  void run(RowPort& port, int first, int last) const override {
    Batch batch(*this, port.channels);
    // Rows after the first pass, in a ring.
    const std::int64_t pitch = round_up(width_, kStageBlock) + kWindowRows;
    const std::int64_t capacity = round_up(down_.most_taps - 1, kWindowRows) + kWindowRows;
    const PlaneBuffer between(port.channels, 4 * pitch * capacity);
    const PlaneBuffer sums(port.channels, 4 * pitch);
    const PlaneBuffer result(port.channels, pitch * size_of(type_));
    std::vector<const float*> rows(down_.most_taps);

    const int base = down_.first[first];
    const int end = down_.first[last - 1] + down_.taps(last - 1);
    for (int y = first, made = base; y < last; ++y) {
      const int taps = down_.taps(y);
      for (; made < down_.first[y] + taps; made += kWindowRows) {
        read_rows(port, batch, made, std::min(end - made, kWindowRows));
        for (int c = 0; c < port.channels; ++c) {
          pass_across(batch, c, between.plane<float>(c) + (made - base) % capacity * pitch, pitch);
        }
      }
      for (int k = 0; k < taps; ++k)
        rows[k] = between.plane<float>(0) + (down_.first[y] + k - base) % capacity * pitch;
      for (int c = 0; c < port.channels; ++c) {
        weighing_.down(rows.data(), c * between.lines<float>().pitch,
                       &down_.weights[down_.starts[y]], taps, ending_, sums.plane<float>(c),
                       width_);
        if (type_ != DType::float32) convert(narrow_, sums.planes()[c], result.planes()[c], width_);
      }
      port.write(y, (type_ == DType::float32 ? sums : result).planes());
    }
  }

 private:
  /// One thread's memory for a pass across.
  struct Batch {
    Batch(const Sums& sums, int channels)
        : pitch(static_cast<int>(
              round_up((sums.type_ == DType::uint8 ? 1L : 4L) * (sums.columns_ + kStageBlock),
                       128) +
              64)),
          source(channels, 1L * kWindowRows * pitch),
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

  void read_rows(RowPort& port, const Batch& batch, int first, int count) const {
    for (int r = 0; r < kWindowRows; ++r) {
      RowPlanes row = batch.source.planes();
      for (int c = 0; c < port.channels; ++c) row[c] += 1L * r * batch.pitch;
      if (r >= count) {
        for (int c = 0; c < port.channels; ++c) std::fill_n(row[c], batch.pitch, 0);
        continue;
      }
      const RowPlanes& planes = size_of(type_) == 2 ? batch.halves.planes() : row;
      const int y = std::clamp(down_.positions[first + r], 0, last_row_);
      if (across_.contiguous) {
        port.read(y, across_.positions.front(), columns_, planes);
      } else {
        const int next =
            down_.positions[std::min<std::size_t>(first + r + 1, down_.positions.size() - 1)];
        port.read(y, {across_.positions, false, next - y}, planes);
      }
      for (int c = 0; size_of(type_) == 2 && c < port.channels; ++c)
        convert(widen_, planes[c], row[c], columns_);
    }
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
  /// Linear taps may lie one row outside the image.
  int last_row_;
  int width_;
  int columns_;
  /// Outputs that the pass across makes at a time, and the most columns that those need.
  int block_;
  int block_columns_ = 0;
};

}  // namespace

AxisWindows::AxisWindows(Axis axis, Weighting weighting, bool bytes, bool across) {
  const auto rule = static_cast<int>(weighting);
  for (int position = axis.first; position < axis.first + axis.count; ++position) {
    if (weighting < Weighting::cubic) {
      const dialect::Taps taps = dialect::taps_at(axis, position, rule, across, false);
      const float fraction = dialect::bits_float(taps.weights);
      first.push_back(taps.index);
      weights.insert(weights.end(), {1.0F - fraction, fraction});
    } else {
      const dialect::Window window = dialect::window_at(axis, position, rule, bytes);
      // As weigh_window() and window_weight(), but with each height worked out once.
      double total = 0;
      for (int tap = 0; tap < window.count; ++tap)
        total += weights.emplace_back(dialect::window_height(window, tap));
      if (!dialect::is_curve(window)) total = window.total;
      for (double& weight : std::span(weights).last(window.count)) weight /= total;
      first.push_back(window.first);
    }
    starts.push_back(static_cast<int>(weights.size()));
  }
}

std::unique_ptr<Sampler> make_sums(Resize resize, Weighting weighting, DType type) {
  if (sampling_of(weighting, type) == Sampling::window)
    return std::make_unique<Sums<double>>(resize, weighting, type, blend().doubles);
  const bool curve = weighting == Weighting::cubic || weighting == Weighting::lanczos4;
  return std::make_unique<Sums<float>>(resize, weighting, type,
                                       curve ? blend().fused_floats : blend().floats);
}

}  // namespace foveal::cpu
