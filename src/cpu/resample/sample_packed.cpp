// Samplers for pixels that only move, which work on rows as they lie in memory.
#include <cstring>
#include <optional>

#include "cpu/resample/windows.hpp"

namespace foveal::cpu {
namespace {

/// Past this, transposing rows pays.
constexpr int kMaxPackedTaps = 8;

/// As the sampler of sample_sums.cpp, and with the same bits. One channel takes linear weights
/// only; of three or four, a pixel is a short vector.
class PackedSums final : public Sampler {
 public:
  PackedSums(Resize resize, Weighting weighting, DType type, int channels)
      : weighing_(is_curve(weighting) ? blend().fused_floats : blend().floats),
        type_(type),
        channels_(channels),
        widen_(widener(type, DType::float32)),
        narrow_(narrower(DType::float32, type)),
        ending_(ending_of(resize, weighting, type)),
        across_(resize.x, weighting, type, true),
        down_(resize.y, weighting, type, false),
        width_(resize.x.count),
        inner_(width_) {
    if (channels == 1) pairs_.emplace(across_);
    while (inner_ > 0 && across_.first[inner_ - 1] + across_.taps(inner_ - 1) == across_.length())
      --inner_;
  }

  void run(RowPort& port, int first, int last) const override {
    const std::int64_t count = 1L * width_ * channels_;
    const std::int64_t pitch = round_up(count + 1, kStageBlock) + kWindowRows;
    const PlaneBuffer source(2, 4L * across_.length() * channels_);
    const Workspace ring(4 * pitch * down_.most_taps);
    const PlaneBuffer result(2, 4 * pitch);
    std::vector<const float*> rows(down_.most_taps);
    const auto slot = [&](int ordinal) {
      return ring.data<float>() + ordinal % down_.most_taps * pitch;
    };

    for (int y = first, made = down_.first[first]; y < last; ++y) {
      const int taps = down_.taps(y);
      for (; made < down_.first[y] + taps; ++made) pass_across(port, made, source, slot(made));
      for (int k = 0; k < taps; ++k) rows[k] = slot(down_.first[y] + k);
      const auto pass_down = [&](std::int64_t from, std::int64_t length, std::uint8_t* to) {
        float* sums =
            type_ == DType::float32 ? reinterpret_cast<float*>(to) : result.plane<float>(0);
        weighing_.down(rows.data(), from, &down_.weights[down_.starts[y]], taps, ending_, sums,
                       static_cast<int>(length));
        if (type_ != DType::float32) convert(narrow_, sums, to, length);
      };
      // Whole blocks go straight to the output.
      const std::int64_t whole = count / kStageBlock * kStageBlock;
      std::uint8_t* row = port.output_row(y);
      pass_down(0, whole, row);
      pass_down(whole, count - whole, result.planes()[1]);
      std::memcpy(row + whole * size_of(type_), result.planes()[1],
                  (count - whole) * size_of(type_));
    }
  }

 private:
  /// The listed pixels of a source row, as floats: in the second of `buffers`, or where they lie.
  const float* read(RowPort& port, int ordinal, const PlaneBuffer& buffers) const {
    const int y = down_.row(ordinal);
    const std::int64_t size = size_of(type_);
    const std::int64_t count = 1L * across_.length() * channels_;
    std::uint8_t* typed = buffers.planes()[size == 4 ? 1 : 0];
    std::int64_t widened = 0;
    if (across_.contiguous) {
      const std::uint8_t* row = port.plain_row(y) + size * across_.positions.front() * channels_;
      if (size == 4 && count >= 4) return reinterpret_cast<const float*>(row);
      widened = size == 4 ? 0 : count / kStageBlock * kStageBlock;
      convert(widen_, row, buffers.planes()[1], widened);
      std::memcpy(typed, row + widened * size, (count - widened) * size);
    } else {
      port.fetch_packed(y, {across_.positions, across_.in_pairs, down_.row(ordinal + 1) - y},
                        typed);
    }
    if (size != 4) convert(widen_, typed, buffers.plane<float>(1) + widened, count - widened);
    return buffers.plane<float>(1);
  }

  void pass_across(RowPort& port, int ordinal, const PlaneBuffer& buffers, float* to) const {
    const float* row = read(port, ordinal, buffers);
    if (pairs_) {
      blend().floats_across(reinterpret_cast<const std::uint8_t*>(row), pairs_->tables(), to,
                            width_);
      return;
    }
    weighing_.pixels_across(row, 0, channels_, across_.from(0), to, inner_);
    // A vector at the last pixel would pass the end of the row, so those windows read a copy.
    const int origin = across_.first[inner_];
    std::memcpy(buffers.planes()[0], row + 1L * origin * channels_,
                4L * (across_.length() - origin) * channels_);
    weighing_.pixels_across(buffers.plane<float>(0), origin, channels_, across_.from(inner_),
                            to + 1L * inner_ * channels_, width_ - inner_);
  }

  const Weighing<float>& weighing_;
  DType type_;
  int channels_;
  Stage widen_;
  Stage narrow_;
  Ending ending_;
  ListedWindows<float> across_;
  ListedWindows<float> down_;
  std::optional<FloatPairs> pairs_;
  int width_;
  /// The outputs whose windows end before the last listed pixel.
  int inner_;
};

/// The means of 2x2 pixels of one channel.
class Halving final : public Sampler {
 public:
  Halving(Resize resize, DType type) : resize_(resize), type_(type) {}

  void run(RowPort& port, int first, int last) const override {
    const std::int64_t left = 2L * resize_.x.first * size_of(type_);
    for (int y = first; y < last; ++y) {
      const int top = 2 * (resize_.y.first + y);
      blend().halve(type_, port.plain_row(top) + left, port.plain_row(top + 1) + left,
                    port.output_row(y), resize_.x.count);
    }
  }

 private:
  Resize resize_;
  DType type_;
};

}  // namespace

std::unique_ptr<Sampler> make_packed_sums(Resize resize, Weighting weighting, DType type,
                                          int channels) {
  const Sampling sampling = sampling_of(weighting, type);
  const bool linear = sampling == Sampling::linear_float && resize.x.source > 1;
  // Bytes have faster ways, except where most of them are skipped.
  const int taps = dialect::window_taps(resize.x, static_cast<int>(weighting));
  const bool window = sampling == Sampling::sums && taps <= kMaxPackedTaps &&
                      (type != DType::uint8 || resize.x.source > 1L * taps * resize.x.target);
  if (channels == 2 || !(linear || (window && channels > 2))) return nullptr;
  return std::make_unique<PackedSums>(resize, weighting, type, channels);
}

std::unique_ptr<Sampler> make_halving(Resize resize, Weighting weighting, DType type,
                                      int channels) {
  const bool means = type == DType::uint8     ? weighting == Weighting::linear
                     : type == DType::float32 ? weighting == Weighting::whole_area
                                              : weighting == Weighting::halving;
  const auto halves = [](const Axis& axis) { return axis.source == 2 * axis.target; };
  if (!means || channels != 1 || !halves(resize.x) || !halves(resize.y)) return nullptr;
  return std::make_unique<Halving>(resize, type);
}

}  // namespace foveal::cpu
