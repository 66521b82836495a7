// Where a pattern finds its operands, and room for its own work.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/backend.hpp"
#include "plan/plan.hpp"

namespace foveal::cpu {

/// Uninitialised, aligned for any vector, and padded so that whole blocks may be read and written.
class Workspace {
 public:
  explicit Workspace(std::int64_t bytes = 0);
  template <class T = std::uint8_t>
  T* data() const {
    return static_cast<T*>(aligned_);
  }

 private:
  struct Free {
    std::size_t bytes;
    void operator()(void* memory) const;
  };
  std::unique_ptr<void, Free> memory_;
  void* aligned_;
};

/// One row of an operand.
struct Cursor {
  std::uint8_t* row;
  std::int64_t step;
  int phase;
  /// So that k rows down is `((k + phase) >> shift) * pitch` bytes on, but at a mosaic's edges.
  struct Down {
    std::int64_t pitch;
    int shift = 0;
    int phase = 0;
  } down{};
  /// Only in a mosaic, whose `phase` is then how many columns are skipped.
  struct Mosaic {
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

Cursor row_of(const Memory& memory, const Operand& operand, std::int64_t image, std::int64_t y);

}  // namespace foveal::cpu
