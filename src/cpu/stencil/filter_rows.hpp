// One thread's way to a filter's results, a few rows of a strip at a time.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/stencil/mix.hpp"
#include "cpu/stencil/ring.hpp"
#include "cpu/strips.hpp"

namespace foveal::cpu {

/// The columns from `first` up to `end` of one image.
struct Strip {
  std::int64_t image;
  Extent size;
  int first;
  int end;
};

/// The rows that the next rows of results will read and write. The first pass over these asks for
/// the source, and one that makes results for both.
struct Ahead {
  Wanted source{};
  Wanted target{};
};

/// Packed pixels, which come quickest in the order of their rows.
class RowSupply {
 public:
  virtual ~RowSupply() = default;
  virtual void start(const Strip& strip) = 0;
  /// Sets `found` to `count` pixels from column `x` of `height` rows from `y` on: the whole strip,
  /// or for the image itself any. Pixels that it must make go to `room`.
  virtual void read(int y, int height, int x, int count, Rows room, std::uint8_t** found) = 0;
};

/// Keeps a ring of rows with their borders, from which each kind of filter makes its results. Rows
/// are numbered from the top of the first window, so that result y reads those from y on.
class FilterRows : public RowSupply {
 public:
  struct Setup {
    const stencil::Filter& filter;
    RowSupply& supply;
    /// Whether the supply's pixels lie in memory already.
    bool is_plain;
    Ahead& ahead;
    int channels;
    /// The widest strip, in pixels.
    int capacity;
    /// The most rows that a pass makes at once.
    int chunk;
    /// See ordering.hpp.
    bool reads_floats;
    bool writes_floats;
  };

  void start(const Strip& strip) final;
  void read(int y, int height, int x, int count, Rows room, std::uint8_t** found) final;
  /// Writes up to a chunk of the strip's rows. It may fill a whole block if `out` has room for one.
  void write(int y, int height, Rows out, bool has_room);
  /// The bits of the weights, in the filter's order, for strips from the next on.
  virtual void set_weights(const std::vector<std::uint32_t>& /*weights*/) {}

 protected:
  /// Rows are converted to `type` as they arrive. Unless it `keeps_rows` for a whole window, they
  /// last only while they are taken.
  FilterRows(const Setup& setup, DType type, bool keeps_rows);

  /// The rows from `y` on have arrived. If `is_last`, they end the windows that are given next.
  virtual void take(int /*y*/, bool /*is_last*/) {}
  /// Makes results from row `y` on. `fresh` says that they do not follow on from the last.
  virtual void give(int y, bool fresh, Rows out) = 0;

  /// From the first pixel of the strip's first window on.
  Rows padded(int y) const { return padded_.at(y).right(skipped_); }
  /// For a row of each window of a chunk, in so many planes.
  Ring make_ring(int planes = 1) const { return {chunk_ + window_.height - 1, planes * pitch_}; }
  /// Three chunks of any type that the filter works in.
  Rows spare(int k);
  /// Sets `taps_` to `count` from `rows` on, `pixels` apart.
  void aim_across(Rows rows, int count, int pixels = 1);
  /// Mixes `taps_` into `count` elements, or else a block.
  void mix(Mix routine, const std::uint32_t* numbers, Rows out, int count);
  /// Mixes `taps_` into the strip's results.
  void mix_results(Mix routine, const std::uint32_t* numbers, Rows out);
  /// The same for sums, which it finishes.
  void mix_sums(Mix routine, const std::uint32_t* numbers, Rows out);

  const stencil::Filter& filter_;
  const stencil::Window& window_;
  const int channels_;
  const int chunk_;
  const DType type_;
  const int pixel_bytes_;
  /// Of a plane, which holds a row with its border.
  const std::int64_t pitch_;
  /// Lets just the ends of a row be copied, if all its passes go through mix() or mix_results(),
  /// with each position reading only its own window. The rest must have at least so many bytes.
  std::optional<int> least_borrowed_;
  /// What is taken from each byte as it becomes a uint16.
  std::uint32_t offset_ = 0;
  /// The type of the sums, and how they are finished.
  DType sum_type_ = type_;
  stencil::Filter finishing_;
  /// The bits of the scale and the delta.
  const std::array<std::uint32_t, 2> terms_;
  /// Elements in a row of the strip, and in one with its border.
  int count_ = 0;
  int padded_count_ = 0;
  /// The rows that a pass makes. In take() and give() it starts as the number that they are for.
  int height_ = 0;
  std::vector<Rows> taps_;
  /// For the next pass. See Stretch.
  bool keeps_ = false;

 private:
  /// A column outside the image, and the one that stands for it or -1.
  struct Outside {
    int x;
    int column;
  };

  void find_outside();
  void arrive(int y, int height, bool is_last);
  void fetch(int y, int height);
  void fill_outside(int y, int height);
  /// Notes that the middles of the ring's rows from `y` on are read from `rows`.
  void borrow(int y, int height, Rows rows);
  void run(Mix routine, const std::uint32_t* numbers, Rows out, int count, bool makes_results);
  void copy(Rows from, Rows to, int height, std::int64_t first, std::int64_t end) const;
  /// It may write a whole block.
  void convert(Rows from, Rows to, int height, int count);
  void convert_pixel(const void* from, std::uint8_t* to);

  const Stage ordering_;
  const bool converts_;
  const bool is_plain_;
  const Mix copier_ = copier();
  RowSupply& supply_;
  Ahead& ahead_;
  const std::int64_t spare_pitch_;
  Ring padded_;
  /// Like the ring's table, but for the middles of its rows.
  std::vector<std::uint8_t*> middles_;
  /// `taps_`, with those in the ring led there.
  std::vector<Rows> borrowed_;
  std::vector<std::uint8_t*> room_;
  std::vector<std::uint8_t*> found_;
  /// The last two are for rows on their way in and out.
  std::array<std::optional<Ring>, 5> spares_;
  std::vector<Outside> outside_;
  /// The positions whose windows lie in the middle of a row. It is empty if none is borrowed.
  Stretch middle_{};
  std::optional<Chain> chain_;
  std::optional<Strips> steps_;
  /// A row of it.
  std::optional<Workspace> constant_;
  Strip strip_{};
  /// What the supply was asked for.
  Strip supplied_{};
  /// The bytes in a row of the ring before the supply's first pixel, which starts a cache line, and
  /// before the first window.
  int lead_ = 0;
  int skipped_ = 0;
  int next_row_ = -1;
};

/// The numbers of a fixed finish, as mix.hpp wants them.
inline std::array<std::uint32_t, 2> fixed_terms(const stencil::Filter& filter) {
  return {top_multiplier(filter), filter.finish.addend};
}

std::unique_ptr<FilterRows> make_filter_rows(const FilterRows::Setup& setup);
/// About how many bytes the filter keeps for each element of a strip's width.
int ring_bytes(const stencil::Filter& filter);
/// Whether it goes down columns, so that it wants chunks of several rows however long they are.
bool walks_down(const stencil::Filter& filter);
/// The bytes of an element in its passes.
int working_bytes(const stencil::Filter& filter);
/// The first two for a median or a bilateral filter.
std::unique_ptr<FilterRows> make_nonlinear_rows(const FilterRows::Setup& setup);
int nonlinear_ring_bytes(const stencil::Filter& filter);

}  // namespace foveal::cpu
