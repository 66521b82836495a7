// The ways of resampling one image on the CPU.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "cpu/blend.hpp"
#include "cpu/columns.hpp"
#include "cpu/strips.hpp"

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

  std::int64_t image = 0;
  const int channels;
  const DType type;

  /// Source columns `first` up to `first + count` of row `y`.
  void read(int y, int first, int count, const RowPlanes& planes);
  /// The listed source columns of row `y`.
  void read(int y, Columns columns, const RowPlanes& planes);
  void write(int y, const RowPlanes& planes);

 private:
  void run_before(Strips& strips, int first, int count, const RowPlanes& planes) const;

  const Kernel& kernel_;
  const Chains& chains_;
  const Memory& memory_;
  Strips before_;
  std::optional<Strips> before_fetched_;
  std::vector<Workspace> fetched_;
  std::size_t fetched_columns_ = 0;
  Strips after_;
};

/// A row of the port's type with its twin in float32, which for float32 is the row itself.
class FloatRows {
 public:
  FloatRows(const RowPort& port, int count);

  const RowPlanes& planes() const { return (type_ == DType::float32 ? floats_ : typed_).planes(); }
  float* floats(int c) const { return floats_.plane<float>(c); }
  void widen() { convert(widen_, typed_, floats_); }
  void narrow() { convert(narrow_, floats_, typed_); }

 private:
  void convert(Stage stage, const PlaneBuffer& from, const PlaneBuffer& to) const;

  int channels_;
  int count_;
  DType type_;
  Stage widen_;
  Stage narrow_;
  PlaneBuffer typed_;
  PlaneBuffer floats_;
};

/// The tables for one image size.
class Sampler {
 public:
  virtual ~Sampler() = default;
  /// Makes output rows `first` up to `last`.
  virtual void run(RowPort& port, int first, int last) const = 0;
};

using dialect::Axis;

std::unique_ptr<Sampler> make_nearest(Axis x, Axis y);
std::unique_ptr<Sampler> make_linear_fixed(Axis x, Axis y);
std::unique_ptr<Sampler> make_linear_float(Axis x, Axis y);
std::unique_ptr<Sampler> make_window(Axis x, Axis y, WindowShape shape);
std::unique_ptr<Sampler> make_window_pass(Axis x, Axis y, WindowShape shape, bool across,
                                          DType type);

}  // namespace foveal::cpu
