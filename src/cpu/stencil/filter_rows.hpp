// One thread's way to a filter's results, a row of a strip at a time.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/stencil/mix.hpp"
#include "cpu/strips.hpp"

namespace foveal::cpu {

/// The columns from `first` up to `end` of one image.
struct Strip {
  std::int64_t image;
  Extent size;
  int first;
  int end;
  /// Narrow images of one size go side by side as one, so that a row's set-up serves them all.
  /// Their columns start `apart`, which leaves gaps for their borders.
  int images = 1;
  int apart = 0;

  /// Where the columns of the last image start.
  int last() const { return (images - 1) * apart; }
};

/// The rows that the next rows of results will read and write. The first pass over this one asks
/// for the source, and one that makes results for both.
struct Ahead {
  Wanted source{};
  Wanted target{};
};

/// Packed pixels, which come quickest in the order of their rows.
class RowSupply {
 public:
  virtual ~RowSupply() = default;
  virtual void start(const Strip& strip) = 0;
  /// `count` pixels from column `x` of row `y`: the whole strip, or for the image itself any.
  /// Pixels that it must make may go to `room`, unless that is null.
  virtual const std::uint8_t* read(int y, int x, int count, std::uint8_t* room) = 0;
};

/// Keeps a ring with a slot for each row of the window. Each kind of filter says what a slot
/// holds.
class FilterRows : public RowSupply {
 public:
  struct Setup {
    const stencil::Filter& filter;
    RowSupply& supply;
    Ahead& ahead;
    int channels;
    /// The widest strip, in pixels.
    int capacity;
    /// See ordering.hpp.
    bool reads_floats;
    bool writes_floats;
  };

  void start(const Strip& strip) final;
  const std::uint8_t* read(int y, int x, int count, std::uint8_t* room) final;
  /// Writes row `y` of the strip. It goes on to the end of a block only if `out` has room for that.
  void write(int y, std::uint8_t* out, bool has_room);
  /// The bits of the weights, in the filter's order, for strips from the next on.
  virtual void set_weights(const std::vector<std::uint32_t>& /*weights*/) {}

 protected:
  /// Rows are converted to `type` as they arrive. A slot has so many `planes` of that. There are
  /// slots for `more_rows` below the window too.
  FilterRows(const Setup& setup, DType type, int planes, int more_rows = 0);

  /// Fills a slot from a row with its border, which is its first plane if `keeps_rows_`.
  virtual void take(const std::uint8_t* /*row*/, std::uint8_t* /*slot*/) {}
  /// Makes a row of results from slot(0) on. `fresh` says that all the slots are new.
  virtual void give(int y, bool fresh, std::uint8_t* out) = 0;

  std::uint8_t* slot(int row) const {
    const int index = first_slot_ + row;
    return ring_.data() + (index < slots_ ? index : index - slots_) * slot_bytes_ +
           (keeps_rows_ ? lead_ : 0);
  }
  /// Mixes `rows_` into elements that have room for whole blocks.
  void mix(Mix routine, const std::uint32_t* numbers, std::uint8_t* out, int count);
  /// Mixes `rows_` into the strip's results.
  void mix_results(Mix routine, const std::uint32_t* numbers, std::uint8_t* out);
  /// Leaves `rows_` to be mixed with the next pass, into the last of the rows that that adds.
  void join() { joined_ = static_cast<int>(rows_.size()); }
  /// Empties `rows_` for a new pass, but for those that join it.
  void begin_pass() { rows_.resize(joined_); }
  /// The same for sums, which it finishes.
  void mix_sums(Mix routine, const std::uint32_t* numbers, std::uint8_t* out);
  /// Sets `rows_` to `count` taps from `row` on, `pixels` apart.
  void aim_across(const std::uint8_t* row, int count, int pixels = 1);
  /// Begins a pass over the slots.
  void aim_down();

  const stencil::Filter& filter_;
  const stencil::Window& window_;
  const int channels_;
  const DType type_;
  const int pixel_bytes_;
  /// Of a plane, which holds a row with its border.
  const std::int64_t pitch_;
  bool keeps_rows_ = false;
  /// Lets just the ends of a row be copied, if all its passes go through mix() or mix_results(),
  /// with each position reading only its own window.
  bool borrows_rows_ = false;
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
  std::vector<const std::uint8_t*> rows_;
  /// Three planes of any type.
  std::uint8_t* spare(int k) const { return spare_.data() + k * spare_pitch_; }

 private:
  /// A column outside the image, and the one that stands for it or -1.
  struct Outside {
    int x;
    int column;
  };

  void find_outside();
  void fetch(int y, std::uint8_t* row);
  /// Sets `borrowed_`, and says whether any of those rows is borrowed.
  bool borrow_rows();
  void run(Mix routine, const std::uint32_t* numbers, std::uint8_t* out, int end,
           bool makes_results);
  bool converts() const {
    return ordering_ || size_of(filter_.input) != size_of(type_) ||
           is_float(filter_.input) != is_float(type_);
  }
  void convert(const std::uint8_t* from, std::uint8_t* to, int count);

  const Stage ordering_;
  RowSupply& supply_;
  Ahead& ahead_;
  const int slots_;
  const std::int64_t slot_bytes_;
  const std::int64_t spare_pitch_;
  Workspace ring_;
  Workspace spare_;
  Workspace result_;
  /// For each place in the ring, or just for the last row, the bytes from the row to its borrowed
  /// middle, or 0.
  std::vector<std::intptr_t> shifts_;
  /// `rows_`, shifted so.
  std::vector<const std::uint8_t*> borrowed_;
  std::vector<Outside> outside_;
  int joined_ = 0;
  /// The elements of results that the current row may write.
  int room_ = 0;
  /// The positions whose windows lie in the middle of a row. It is empty if none is borrowed.
  Stretch middle_{};
  std::optional<Chain> chain_;
  std::optional<Strips> steps_;
  std::array<std::uint8_t, 4 * 4 * kStageBlock> constant_{};
  Strip strip_{};
  /// What the supply was asked for.
  Strip supplied_{};
  /// The bytes before a row with its border that put its first pixel at the start of a cache line.
  int lead_ = 0;
  int next_row_ = -1;
  int first_slot_ = 0;
};

/// The numbers of a fixed finish, as mix.hpp wants them.
inline std::array<std::uint32_t, 2> fixed_terms(const stencil::Filter& filter) {
  return {top_multiplier(filter), filter.finish.addend};
}

std::unique_ptr<FilterRows> make_filter_rows(const FilterRows::Setup& setup);
/// About how many bytes the filter keeps for each element of a strip's width.
int ring_bytes(const stencil::Filter& filter);
/// The same two for a median or a bilateral filter.
std::unique_ptr<FilterRows> make_nonlinear_rows(const FilterRows::Setup& setup);
int nonlinear_ring_bytes(const stencil::Filter& filter);

}  // namespace foveal::cpu
