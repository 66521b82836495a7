// The kernel dialect for the host compiler, as far as shared routines use it.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#define INLINE inline
#define GLOBAL
#define UNROLL
#define NO_UNROLL
#define STRUCT(name) struct name
#define COMPARABLE(name) bool operator==(const name&) const = default;
#define HAS_FLOAT64 1

namespace foveal::dialect {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;

using std::ceil;
using std::fabs;
using std::floor;
using std::fma;
using std::rint;
using std::size_t;
using std::sqrt;

struct Quad {
  u32 x, y, z, w;
};

inline Quad make_quad(u32 x, u32 y, u32 z, u32 w) { return {x, y, z, w}; }
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline u32 float_bits(float value) { return std::bit_cast<u32>(value); }
inline float bits_float(u32 bits) { return std::bit_cast<float>(bits); }
inline int count_bits(u32 bits) { return std::popcount(bits); }
inline int lowest_bit(u32 bits) { return std::countr_zero(bits); }
inline float multiply32(float a, float b) { return a * b; }
inline double multiply64(double a, double b) { return a * b; }

}  // namespace foveal::dialect
