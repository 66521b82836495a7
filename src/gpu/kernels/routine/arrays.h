// What a routine (ops/routine/routine.hpp) sees of its operands.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

// One batch item of an operand, which has up to three axes and aligned elements.
STRUCT(Array) {
  GLOBAL u8* start;
  i64 strides[3];  // of an input, in bytes; a result is packed
  int rows;        // an input's length along its first axis, or -1 if it is absent
};

INLINE bool is_given(Array a) { return a.rows >= 0; }

// Inputs.
INLINE GLOBAL const u8* element_at(Array a, int i, int j, int k) {
  return a.start + i * a.strides[0] + j * a.strides[1] + k * a.strides[2];
}
INLINE int int_at(Array a, int i, int j) { return *(GLOBAL const int*)element_at(a, i, j, 0); }
INLINE float float_at(Array a, int i, int j) {
  return *(GLOBAL const float*)element_at(a, i, j, 0);
}

// How many of `rows` count. A count comes from the caller's memory, so it may be anything.
INLINE int count_of(Array count, int rows) {
  return is_given(count) ? max(min(int_at(count, 0, 0), rows), 0) : rows;
}

// Results, and inputs that were some routine's results.
INLINE GLOBAL int* ints(Array a) { return (GLOBAL int*)a.start; }
INLINE GLOBAL u32* words(Array a) { return (GLOBAL u32*)a.start; }
INLINE GLOBAL float* floats(Array a) { return (GLOBAL float*)a.start; }

INLINE bool is_aligned(GLOBAL const void* address, int bytes) {
  return ((size_t)address & (bytes - 1)) == 0;
}

// At multiples of 16 bytes.
#ifdef FOVEAL_KERNEL
INLINE Quad load_quad(GLOBAL const void* from) { return *(GLOBAL const Quad*)from; }
INLINE void store_quad(GLOBAL void* to, Quad quad) { *(GLOBAL Quad*)to = quad; }
#else
inline Quad load_quad(const void* from) {
  Quad quad;
  std::memcpy(&quad, from, sizeof(quad));
  return quad;
}
inline void store_quad(void* to, Quad quad) { std::memcpy(to, &quad, sizeof(quad)); }
#endif

// A key that sorts higher scores first. Only a NaN gives 0.
INLINE u32 descending_key(float score) {
  const u32 bits = float_bits(score + 0.0f);
  return bits >> 31 != 0 ? bits : bits ^ 0x7fffffff;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
