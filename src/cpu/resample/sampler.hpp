// The ways of resampling one image on the CPU.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "cpu/resample/blend.hpp"
#include "cpu/resample/columns.hpp"
#include "cpu/row_finder.hpp"
#include "cpu/strips.hpp"
#include "gpu/kernels/resample/weights.h"

namespace foveal::cpu {

using RowPlanes = std::array<std::uint8_t*, 4>;

/// An array per channel.
class PlaneBuffer {
 public:
  PlaneBuffer(int channels, std::int64_t bytes_each);
  const RowPlanes& planes() const { return planes_; }
  template <class T>
  T* plane(int c) const {
    return reinterpret_cast<T*>(planes_[c]);
  }

  template <class T>
  Lines<T> lines() const {
    return {plane<T>(0), pitch_ / static_cast<int>(sizeof(T)), channels_};
  }

 private:
  int channels_;
  std::ptrdiff_t pitch_;
  Workspace memory_;
  RowPlanes planes_{};
};

using dialect::Axis;

/// Each axis's `table` is where its source starts in the image.
struct Resize {
  Axis x, y;
};

/// One thread's access to one image: source rows after the first program, and output rows before
/// the second.
class RowPort {
 public:
  struct Chains {
    Chain before;
    /// The same over fetched columns, in which nothing is subsampled any more.
    Chain before_fetched;
    Chain after;
  };
  RowPort(const Kernel& kernel, const Chains& chains, const Memory& memory);

  const int channels;
  const DType type;

  /// Turns to output image `image`. Gives the resize that is left once margins are set aside, with
  /// rows and columns counted from there.
  Resize open(std::int64_t image);
  /// Paints the margins in the image's rows `first` up to `last`.
  void write_margins(int first, int last);
  /// The image's row that is the resize's first.
  int top() const { return top_; }

  /// Source columns `first` up to `first + count` of row `y`.
  void read(int y, int first, int count, const RowPlanes& planes);
  /// The listed source columns of row `y`.
  void read(int y, Columns columns, const RowPlanes& planes);
  /// Rows come in order. Short ones are held back, until there are enough or until flush().
  void write(int y, const RowPlanes& planes);
  void flush();

  /// Source row `y`, if its packed pixels are the samples; otherwise null.
  const std::uint8_t* plain_row(int y) {
    return plain_ ? plain_->row(source_image_, resize_.y.table + y) + plain_left_ : nullptr;
  }

  /// Whether pixels go from one dense input to one dense output as they are. Then these work:
  bool only_moves() const { return only_moves_; }
  /// The listed columns of source row `y`, as packed pixels.
  void fetch_packed(int y, Columns columns, std::uint8_t* to);
  std::uint8_t* output_row(int y) { return output_.row(image_, top_ + y) + output_left_; }

 private:
  void fetch(std::size_t input, const Cursor& cursor, Columns columns, std::uint8_t* to) const;
  void open_box(const BoxInputs& boxes);
  void seek_sources(int y, Cursor* cursors) const;
  void run_before(Strips& strips, int first, int count, const RowPlanes& planes) const;
  void run_after(int y, int height, int first, int count, const RowPlanes& planes,
                 std::int64_t pitch);

  const Kernel& kernel_;
  const Chains& chains_;
  const Memory& memory_;
  /// These three are made when they are first needed.
  std::optional<Strips> before_;
  std::optional<Strips> after_;
  std::optional<Strips> before_fetched_;
  std::vector<Workspace> fetched_;
  std::size_t fetched_columns_ = 0;
  /// The input whose dense pixels are the samples, or -1.
  int plain_input_;
  std::optional<RowFinder> plain_;
  RowFinder output_;
  bool only_moves_;
  /// A piece of a row of margin.
  std::optional<PlaneBuffer> fill_;
  /// The rows up to `held_end_` that wait, end to end.
  std::optional<PlaneBuffer> held_;
  int held_rows_ = 0;
  int held_end_ = 0;
  Split split_ = splitter(size_of(type), channels, false);

  std::int64_t image_ = 0;
  std::int64_t source_image_ = 0;
  Resize resize_{};
  int left_ = 0;
  int top_ = 0;
  /// The bytes in those two's rows before the resize.
  std::int64_t plain_left_ = 0;
  std::int64_t output_left_ = 0;
};

/// The tables for one image size.
class Sampler {
 public:
  virtual ~Sampler() = default;
  /// Makes output rows `first` up to `last`.
  virtual void run(RowPort& port, int first, int last) const = 0;
};

/// `bytes` are those of a packed pixel if the port only moves pixels, and otherwise of an element.
std::unique_ptr<Sampler> make_nearest(Resize resize, Weighting weighting, int bytes);
/// These two are for uint8. With more than one `packed` channel, the port must only move pixels.
std::unique_ptr<Sampler> make_linear_fixed(Resize resize, Weighting weighting, int packed);
std::unique_ptr<Sampler> make_window(Resize resize, Weighting weighting);
/// For the samplings that add up floats.
std::unique_ptr<Sampler> make_sums(Resize resize, Weighting weighting, DType type);
/// These two are for ports that only move pixels. They give null for cases that they do not speed
/// up.
std::unique_ptr<Sampler> make_packed_sums(Resize resize, Weighting weighting, DType type,
                                          int channels);
std::unique_ptr<Sampler> make_halving(Resize resize, Weighting weighting, DType type);

}  // namespace foveal::cpu
