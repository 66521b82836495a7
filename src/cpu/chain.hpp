// A program as a chain of precompiled stages. cpu/strips.hpp runs it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cpu/memory.hpp"
#include "cpu/rows.hpp"

namespace foveal::cpu {

/// What a strip holds of its chain's widest elements.
inline constexpr int kStripRoom = 2048;
/// With room for a phase, and so that strips do not share their cache sets.
inline constexpr std::ptrdiff_t kStripBytes = kStripRoom + 64;

/// A program, translated once into stages.
class Chain {
 public:
  /// Only the types and channels of `outputs` count.
  Chain(const Program& program, std::span<const Operand> outputs,
        std::span<const Uniform> uniforms);
  /// The same, but if all channels are treated alike, pixels are not parted into them. Only
  /// Strips::run_rows() can run it.
  static Chain of_elements(const Program& program, std::span<const Operand> outputs,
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
    /// Null if this CPU has no such stores.
    Join stream;
    /// Stages can read or write it where it lies.
    bool direct;
    /// An input that is only a table is not loaded.
    bool used = false;
    /// An input of which one pixel serves each row.
    bool still = false;

    std::int64_t pixel_bytes() const { return 1L * size * channels; }
    /// An input whose channels can go straight to planar outputs.
    bool splits_in_place() const { return channels > 1 && shift == 0; }
  };
  struct Lookup {
    /// Or `~k` for table k of `tables_`.
    int input;
    int size;
    int stride;
    int last;
    /// The indices are bytes, for a packed copy of the table. Otherwise they are int32.
    bool bytes;
    /// The slot of that copy.
    int packed;
    /// See byte_lookup().
    Stage stage;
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
    /// See Formula::streaming_stage.
    Stage streaming = nullptr;
    /// So many of its last inputs are one number each, which it reads only once.
    int numbers = 0;
  };
  struct Fixed {
    int slot;
    Uniform uniform;
    int size;
    /// Where its strip lies in `constants_`.
    std::uint8_t* strip = nullptr;
  };
  struct Sample {
    int slot;
    int channel;
    int size;
  };

  /// For a chain that only parts one input's channels, or only joins them in one output.
  struct Regrouping {
    bool joins;
    /// For each channel, the output or the input that has it alone.
    std::array<int, 4> planes;
  };

  Chain() = default;
  void translate(const Program& program, std::span<const Operand> outputs,
                 std::span<const Uniform> uniforms);
  void add_table(const Program& entry, std::span<const Uniform> uniforms);
  void add_loads(const Program& program, std::span<const Uniform> uniforms);
  void add_stores(const Program& program, std::span<const Operand> outputs);
  void fill_constants(const Program& program);
  void add_step(const Program& program, const Step& step, std::span<const Uniform> uniforms);
  void drop_copy(std::size_t first, Stage copy);
  void add_lookup(const Program& program, const Step& step, std::span<const Uniform> uniforms);
  void make_room(int element_size);
  int add_conversion(Stage stage, int from, int to);
  std::vector<bool> find_lasting();
  bool is_one_pass() const;
  std::optional<Regrouping> find_regrouping() const;

  int slot_count_ = 0;
  /// Its positions in a pixel.
  int positions_ = 1;
  /// The most positions that pass through the stages together.
  int strip_ = kStripRoom;
  /// The bytes in the largest pixel of any operand.
  int widest_pixel_ = 1;
  /// Whether a stage may work on an operand where it lies, which it does in whole blocks.
  bool works_in_place_ = false;
  /// Whether a strip may take nothing but the last call, from its operands to its one output.
  bool one_pass_ = false;
  std::optional<Regrouping> regrouping_;
  std::vector<Transfer> loads_;
  std::vector<Fixed> uniforms_;
  /// Those of them that change from one position to the next.
  std::vector<Fixed> periodic_;
  Workspace constants_;
  /// See tabulate.hpp.
  std::vector<Workspace> tables_;
  std::vector<Sample> samples_;
  std::vector<Call> calls_;
  std::vector<Transfer> stores_;
};

}  // namespace foveal::cpu
