// Samplers for pixels that only move, which work on rows as they lie in memory.
#include <bit>
#include <cstring>
#include <limits>

#include "cpu/resample/windows.hpp"

namespace foveal::cpu {
namespace {

/// Past this, transposing rows pays.
constexpr int kMaxPackedTaps = 8;
/// Both passes take about so many elements of their rows at a time, which then stay in the cache.
constexpr int kPieceElements = 1024;
/// Asking for less of a row at once takes a step's registers, and for more makes it wait.
constexpr std::int64_t kAskedBytes = 224;

/// As the samplers of sample_sums.cpp and sample_taps.cpp, and with the same bits.
class PackedSums final : public Sampler {
 public:
  PackedSums(Resize resize, Weighting weighting, DType type, int channels)
      : type_(type),
        is_half_(type == DType::float16),
        pixel_bytes_(channels * (is_half_ ? 4 : size_of(type))),
        ending_(ending_of(resize, weighting, type)),
        down_(resize.y, weighting, type, false),
        width_(resize.x.count),
        piece_(kPieceElements / channels / kStageBlock * kStageBlock) {
    const Blend& routines = blend();
    const bool linear = weighting < Weighting::cubic;
    const DType read = is_half_ ? DType::float32 : type;
    across_ = routines.packed_across(read, linear, is_curve(weighting), channels);
    weigh_down_ = (is_curve(weighting) ? routines.fused_floats : routines.floats).down_to(read);
    if (linear && type == DType::uint8) {
      pairs_down_ =
          weighting == Weighting::linear_exact ? routines.exact_pairs_down : routines.pairs_down;
    }
    make_taps(AxisWindows(resize.x, weighting, type == DType::uint8, true), linear, channels);
  }

  void run(RowPort& port, int first, int last) const override {
    const int capacity = kPackedRows + down_.most_taps - 1;
    const std::int64_t pitch =
        round_up(1L * width_ * taps_.channels, kStageBlock) + 2L * kPackedOutputs;
    const Workspace ring(4 * pitch * capacity);
    std::memset(ring.data(), 0, 4 * pitch * capacity);
    const PlaneBuffer copies(
        kPackedRows, end_ - copied_from() + 1L * taps_.count * pixel_bytes_ + kPackedLoadBytes);
    std::memset(copies.planes()[0], 0, 1L * kPackedRows * copies.lines<std::uint8_t>().pitch);
    const PlaneBuffer spare(
        2, is_half_ ? std::max(4L * piece_ * taps_.channels, end_) : 4L * kStageBlock);
    const auto slot = [&](int ordinal) { return ring.data<float>() + ordinal % capacity * pitch; };
    const int end = down_.first[last - 1] + down_.taps(last - 1);
    std::vector<Row> rows;

    for (int y = first, made = down_.first[first]; y < last;) {
      PackedRows inner;
      PackedRows outer;
      for (int r = 0; r < kPackedRows; ++r, ++made) {
        inner.from[r] = port.plain_row(down_.row(std::min(made, end - 1))) + left_;
        inner.next[r] = outer.next[r] =
            port.plain_row(down_.row(std::min(made + kPackedRows, end - 1))) + left_;
        outer.from[r] = copies.planes()[r] - copied_from();
        inner.to[r] = outer.to[r] = slot(made);
      }
      rows.clear();
      for (; y < last && down_.first[y] + down_.taps(y) <= made; ++y) {
        Row& row =
            rows.emplace_back(port.output_row(y), &down_.weights[down_.starts[y]], down_.taps(y));
        for (int k = 0; k < row.count; ++k) row.taps[k] = slot(down_.first[y] + k);
      }
      for (std::size_t r = 0; r < kPackedRows; ++r)
        inner.ahead[r] = outer.ahead[r] = r < rows.size() ? rows[r].to : ring.data();
      for (int x = 0; x < width_; x += piece_) {
        const int piece_end = std::min(x + piece_, width_);
        if (x < inner_) across_(inner, taps_, x, std::min(piece_end, inner_));
        if (piece_end > inner_) {
          if (x <= inner_) copy_ends(inner, copies, spare);
          across_(outer, taps_, std::max(x, inner_), piece_end);
        }
        for (const Row& row : rows) pass_down(row, x, piece_end, spare);
      }
    }
  }

 private:
  /// Of the output.
  struct Row {
    Row(std::uint8_t* first, const float* of_taps, int tap_count)
        : to(first), weights(of_taps), count(tap_count) {}
    std::uint8_t* to;
    const float* weights;
    int count;
    std::array<const float*, kMaxPackedTaps> taps{};
  };

  void make_taps(const AxisWindows& windows, bool linear, int channels) {
    int most = 0;
    for (int x = 0; x < width_; ++x) most = std::max(most, windows.taps(x));
    const int origin = windows.first.front();
    left_ = 1L * origin * channels * size_of(type_);
    end_ = 1L * (windows.first.back() + windows.taps(width_ - 1) - origin) * pixel_bytes_;
    const int count = linear ? 2 : static_cast<int>(round_up(most, 4));
    const std::int64_t pitch = round_up(width_, kPackedOutputs);
    offsets_.resize(pitch);
    weights_.assign(round_up(count, 4) * pitch, 0.0F);
    const auto asked = static_cast<int>(std::bit_floor<std::uint64_t>(
        std::clamp<std::int64_t>(kAskedBytes * width_ / end_, 1, kStageBlock)));
    taps_ = {channels, count, most, offsets_.data(), weights_.data(), pitch, end_ > 64L * width_,
             asked};
    // OpenCV's linear sums of bytes lose four bits.
    const double scale = pairs_down_ != nullptr ? 1.0 / 16 : 1.0;
    const float padding = is_float(type_) ? std::numeric_limits<float>::quiet_NaN() : 0.0F;
    for (int x = 0; x < pitch; ++x) {
      const int own = std::min(x, width_ - 1);
      offsets_[x] = (windows.first[own] - origin) * pixel_bytes_;
      for (int k = 0; k < count; ++k) {
        weights_[taps_.weight_index(x, k)] =
            k < windows.taps(own)
                ? static_cast<float>(windows.weights[windows.starts[own] + k] * scale)
                : padding;
      }
      if (!is_half_ && offsets_[x] + (count - 1L) * pixel_bytes_ + kPackedLoadBytes <= end_)
        inner_ = x + 1;
    }
    inner_ = std::min(inner_, width_ - 1) / kPackedOutputs * kPackedOutputs;
  }

  std::int64_t copied_from() const { return offsets_[inner_]; }

  /// Loads for the last outputs would pass the end of a row, so those read a copy. In float16, all
  /// read a widened one.
  void copy_ends(const PackedRows& rows, const PlaneBuffer& copies,
                 const PlaneBuffer& spare) const {
    for (int r = 0; r < kPackedRows; ++r) {
      if (is_half_) {
        std::memcpy(spare.planes()[0], rows.from[r], end_ / 2);
        convert(widener(type_, DType::float32), spare.planes()[0], copies.planes()[r], end_ / 4);
      } else {
        std::memcpy(copies.planes()[r], rows.from[r] + copied_from(), end_ - copied_from());
      }
    }
  }

  /// Whole blocks go straight to the output.
  void pass_down(const Row& row, int first, int end, const PlaneBuffer& spare) const {
    const std::int64_t size = size_of(type_);
    const std::int64_t from = 1L * first * taps_.channels;
    const int count = (end - first) * taps_.channels;
    const int whole = count / kStageBlock * kStageBlock;
    make_elements(row, from, whole, row.to + from * size, spare);
    if (whole == count) return;
    make_elements(row, from + whole, count - whole, spare.planes()[0], spare);
    std::memcpy(row.to + (from + whole) * size, spare.planes()[0], (count - whole) * size);
  }

  void make_elements(const Row& row, std::int64_t first, int count, std::uint8_t* to,
                     const PlaneBuffer& spare) const {
    if (pairs_down_ != nullptr) {
      const auto sums = [&](int k) {
        return reinterpret_cast<const std::int32_t*>(row.taps[k]) + first;
      };
      const auto weight = [&](int k) { return static_cast<std::uint32_t>(row.weights[k]); };
      const int lower = row.count - 1;
      pairs_down_(sums(0), sums(lower), lower * weight(0) | weight(lower) << 16, to, count);
      return;
    }
    weigh_down_(row.taps.data(), first, row.weights, row.count, ending_,
                is_half_ ? spare.planes()[1] : to, count);
    if (is_half_) convert(narrower(DType::float32, type_), spare.planes()[1], to, count);
  }

  DType type_;
  bool is_half_;
  /// As the pass across reads them.
  int pixel_bytes_;
  Ending ending_;
  ListedWindows<float> down_;
  int width_;
  /// Outputs that are made at a time.
  int piece_;
  PackedAcross across_;
  Weighing<float>::Down weigh_down_;
  Blend::PairsDown pairs_down_ = nullptr;

  std::vector<std::int32_t> offsets_;
  std::vector<float> weights_;
  PackedTaps taps_{};
  /// Where in a source row the first window starts, and how many bytes later the last one ends.
  std::int64_t left_ = 0;
  std::int64_t end_ = 0;
  /// The outputs that read the row itself.
  int inner_ = 0;
};

/// The means of 2x2 pixels.
class Halving final : public Sampler {
 public:
  Halving(Resize resize, bool other_way) : resize_(resize), other_way_(other_way) {}

  void run(RowPort& port, int first, int last) const override {
    const std::int64_t left = 2L * resize_.x.first * port.channels * size_of(port.type);
    for (int y = first; y < last; ++y) {
      const int top = 2 * (resize_.y.first + y);
      blend().halve(port.type, port.channels, other_way_,
                    {port.plain_row(top) + left, port.plain_row(top + 1) + left, port.output_row(y),
                     1L * resize_.x.count * port.channels});
    }
  }

 private:
  Resize resize_;
  /// See Blend::halve.
  bool other_way_;
};

}  // namespace

std::unique_ptr<Sampler> make_packed_sums(Resize resize, Weighting weighting, DType type,
                                          int channels) {
  const Sampling sampling = sampling_of(weighting, type);
  const auto is_short = [&](const Axis& axis) {
    return dialect::window_taps(axis, static_cast<int>(weighting)) <= kMaxPackedTaps;
  };
  bool suits = sampling == Sampling::linear_float && resize.x.source > 1;
  if (sampling == Sampling::sums) suits = is_short(resize.x) && is_short(resize.y);
  // Linear bytes have a faster way, except where most of them are skipped.
  if (sampling == Sampling::linear_fixed || sampling == Sampling::linear_exact)
    suits = resize.x.source > 4L * resize.x.target;
  if (!suits) return nullptr;
  return std::make_unique<PackedSums>(resize, weighting, type, channels);
}

std::unique_ptr<Sampler> make_halving(Resize resize, Weighting weighting, DType type) {
  const bool linear = weighting == Weighting::linear || weighting == Weighting::linear_exact;
  const bool means =
      linear || weighting == Weighting::whole_area || weighting == Weighting::halving;
  const auto halves = [](const Axis& axis) { return axis.source == 2 * axis.target; };
  if (!means || type == DType::float16 || !halves(resize.x) || !halves(resize.y)) return nullptr;
  return std::make_unique<Halving>(
      resize,
      linear ? type != DType::uint8 : weighting == Weighting::whole_area && !is_float(type));
}

}  // namespace foveal::cpu
