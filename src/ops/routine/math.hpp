// The functions of ops/math.hpp that routines call, as kernel text and on plain host numbers.
#pragma once

#include <string>
#include <vector>

namespace foveal {

/// For Routine::formulas, beside kernels/routine/math.h.
const std::vector<const std::string*>& math_formulas();

namespace dialect {

void formula_routine_exp(float x, float* result);
void formula_routine_angle(float x, float y, float* result);

}  // namespace dialect
}  // namespace foveal
