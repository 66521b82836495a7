// The pattern that halves or doubles an image through the binomial filter (1, 4, 6, 4, 1). Its
// kernel is in gpu/kernels/octave, its launch shape in gpu/octave and its CPU loop in cpu/octave.
#pragma once

#include <memory>
#include <string_view>

#include "foveal/border.hpp"
#include "plan/pattern.hpp"

namespace foveal {

class Octave final : public Pattern {
 public:
  /// Only halving has a choice of `border`.
  Octave(bool doubles, Border border) : doubles_(doubles), border_(border) {}

  std::string_view name() const override { return doubles_ ? "double" : "halve"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;

 private:
  bool doubles_;
  Border border_;
};

}  // namespace foveal
