// The arithmetic itself is tested from Python. This checks that C++ passes each argument on.
#include "support.hpp"

namespace foveal::test {
namespace {

TEST(Elementwise, TensorOperators) {
  const Tensor x = tensor_of({3}, {1, 6, 200});
  EXPECT_EQ(elements(x + x), (Bytes{2, 12, 255}));
  EXPECT_EQ(elements(10 - x), (Bytes{9, 4, 0}));
  EXPECT_EQ(elements(x * Values{3, 2, 1}), (Bytes{3, 12, 200}));
  EXPECT_EQ(elements<float>(-(x / Number(4))), (std::vector{-0.25F, -1.5F, -50.0F}));
  EXPECT_EQ(elements(((x & 3) | 8) ^ ~x), (Bytes{247, 243, 63}));
  EXPECT_EQ(elements((x == 6) + (x < 6) * 2 + (x > 6) * 3 == Values{2, 1, 3}), (Bytes{1, 1, 1}));
  EXPECT_EQ(elements((6 != x) + (x <= 6) + (x >= 200)), (Bytes{2, 1, 2}));
}

TEST(Elementwise, Options) {
  const Tensor x = tensor_of({3}, {1, 6, 200});
  const MultiplyOptions rules{
      .scale = 0.5, .rounding = Rounding::half_up, .overflow = Overflow::wrap};
  EXPECT_EQ(elements(multiply(x, 5, rules)), (Bytes{3, 15, 244}));
  EXPECT_EQ(elements(divide(x, 4, {.scale = 2, .dtype = DType::uint8})), (Bytes{0, 3, 100}));
  EXPECT_EQ(elements(add_weighted(x, 2, 10, 3, -1)), (Bytes{31, 41, 255}));
  EXPECT_EQ(elements(pow(x, 3)), (Bytes{1, 216, 255}));
  EXPECT_EQ(elements(threshold(x, 5, 9, {.mode = ThresholdMode::binary_inv})), (Bytes{9, 0, 0}));
  EXPECT_EQ(elements(in_range(x, 2, 6, {.dtype = DType::uint8})), (Bytes{0, 255, 0}));
  EXPECT_EQ(elements(select(x > 1, x, 7)), (Bytes{7, 6, 200}));
  EXPECT_EQ(elements<float>(magnitude(x, -1, {.norm = MagnitudeNorm::l1})),
            (std::vector{2.0F, 7.0F, 201.0F}));
  EXPECT_EQ(elements(phase(x, -6, {.is_signed = false, .dtype = DType::uint8})),
            (Bytes{99, 135, 178}));
  EXPECT_EQ(elements(lut(convert(x, DType::int16), tensor_of({2}, {4, 5}))), (Bytes{5, 5, 5}));
  EXPECT_TRUE(throws("add: b must be a tensor or a number", [&] { add(x, Tensor()); }));
}

}  // namespace
}  // namespace foveal::test
