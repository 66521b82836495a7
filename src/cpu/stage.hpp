#pragma once

#include "cpu/highway.hpp"

#define HWY_TARGET_INCLUDE "cpu/stage-inl.hpp"
#include <hwy/foreach_target.h>

#include "cpu/stage-inl.hpp"

namespace foveal::cpu {

/// See Formula::stage.
template <class F>
Stage stage_for(bool byte_pixels, bool byte_results) {
  return FOVEAL_DISPATCH(stage_of<F>)(byte_pixels, byte_results);
}

/// See Formula::short_stage.
template <class F>
Stage short_stage_for(DType type) {
  return FOVEAL_DISPATCH(short_stage_of<F>)(type);
}

/// See Formula::narrow_stage.
template <class F>
Stage narrow_stage_for(DType type, bool byte_result) {
  return FOVEAL_DISPATCH(narrow_stage_of<F>)(type, byte_result);
}

/// See Formula::streaming_stage.
template <class F>
Stage streaming_stage_for() {
  return FOVEAL_DISPATCH(streaming_stage_of<F>)();
}

}  // namespace foveal::cpu
