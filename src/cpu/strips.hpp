// Runs a program along a row, as a chain of precompiled stages over strips that stay in cache.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/backend.hpp"
#include "cpu/rows.hpp"
#include "cpu/streamer.hpp"
#include "plan/plan.hpp"

namespace foveal::cpu {

/// Uninitialised, aligned for any vector, and padded so that whole blocks may be read and written.
class Workspace {
 public:
  explicit Workspace(std::int64_t bytes = 0);
  template <class T = std::uint8_t>
  T* data() const {
    return reinterpret_cast<T*>(memory_.get());
  }

 private:
  struct Free {
    void operator()(void* memory) const;
  };
  std::unique_ptr<void, Free> memory_;
};

/// One row of an operand.
struct Cursor {
  std::uint8_t* row;
  std::int64_t step;
  int phase;
  /// Only in a mosaic, whose `phase` is then how many columns are skipped.
  struct Mosaic {
    std::int64_t pitch;
    /// That of its Place along x, which is never 0.
    int phase;
    /// The row has no sample of the first channel.
    int odd;
  } mosaic{};
};

/// The call's memory, to find operands in.
struct Memory {
  const Plan& plan;
  std::span<const Address> addresses;

  /// Sets `cursors` to row `y` of image `n`.
  void seek(std::span<const Operand> operands, std::int64_t n, std::int64_t y,
            Cursor* cursors) const;
};

/// A program, translated once into stages.
class Chain {
 public:
  /// Only the types and channels of `outputs` count.
  Chain(const Program& program, std::span<const Operand> outputs,
        std::span<const Uniform> uniforms);

 private:
  friend class Strips;

  struct Transfer {
    int size;
    int channels;
    int shift;
    std::array<int, 4> slots;
    Split split;
    Join join;
    /// An output that its last stage can write by itself.
    bool direct;
    /// An input that is only a table is not loaded.
    bool used = false;
    /// An input of which one pixel serves each row.
    bool still = false;

    /// An input whose channels can go straight to planar outputs.
    bool splits_in_place() const { return channels > 1 && shift == 0; }
  };
  struct Lookup {
    int input;
    int size;
    int stride;
    int last;
    /// The indices are bytes that all lie in the table; otherwise they are int32.
    bool bytes;
    /// A slot for a packed copy of a table of 256 bytes.
    int packed;
  };
  struct Call {
    /// Null for a lookup.
    Stage stage;
    int inputs;
    int results;
    std::array<int, kMaxFormulaValues> slots;
    Lookup lookup{};
    /// It reads only numbers and still inputs, so its results last as long as they do.
    bool lasting = false;
  };
  struct Fixed {
    int slot;
    Uniform uniform;
    int size;
  };
  struct Sample {
    int slot;
    int channel;
    int size;
  };

  void add_step(const Program& program, const Step& step, std::span<const Uniform> uniforms);
  void add_lookup(const Program& program, const Step& step, std::span<const Uniform> uniforms);
  void make_room(int element_size);
  int add_conversion(Stage stage, int from, int to);
  std::vector<bool> find_lasting();

  int slot_count_;
  /// The most positions that pass through the stages together.
  int strip_;
  std::vector<Transfer> loads_;
  std::vector<Fixed> uniforms_;
  std::vector<Sample> samples_;
  std::vector<Call> calls_;
  std::vector<Transfer> stores_;
};

/// One thread's memory for running a chain.
class Strips {
 public:
  /// If `streamed`, dense outputs go through a Streamer, so they are complete once this is gone.
  explicit Strips(const Chain& chain, bool streamed = false);

  /// Set these before run().
  std::vector<Cursor> inputs;
  std::vector<Cursor> outputs;
  /// The resampled row, an array per channel, each in a Workspace.
  std::array<const std::uint8_t*, 4> samples{};

  /// Positions `x` up to `x + count`.
  void run(std::int64_t x, std::int64_t count);

 private:
  void run_strip(std::int64_t x, int count);
  /// Whether the slots changed.
  bool load(const Chain::Transfer& load, const Cursor& cursor, std::int64_t x, int count);
  void store(std::size_t output, std::int64_t x, int count);
  void look_up(const Chain::Call& call, int count);
  std::uint8_t* own(int slot) const;

  const Chain& chain_;
  Workspace memory_;
  std::vector<void*> arrays_;
  /// For each slot that holds a packed table, where that came from.
  std::vector<const std::uint8_t*> packed_from_;
  /// For each input, the one pixel that fills its strips, if any.
  std::vector<const std::uint8_t*> filled_from_;
  /// Whether the results of the lasting calls fill their strips.
  bool lasting_filled_ = false;
  /// One for each output, or none.
  std::vector<Streamer> streamers_;
};

}  // namespace foveal::cpu
