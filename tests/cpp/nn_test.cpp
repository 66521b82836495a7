// The values themselves are tested from Python. This checks that C++ passes each argument on.
#include "support.hpp"

namespace foveal::test {
namespace {

using Reals = std::vector<float>;

Tensor reals(const Dims& shape, const Reals& values) {
  return tensor_of<float>(shape, values, DType::float32);
}

TEST(Nn, ElementWise) {
  const Tensor x = reals({1, 2, 1, 2}, {-2, 2, 4, 10});
  EXPECT_EQ(elements<float>(nn::batch_norm(x, {0, 2}, {3, 15}, 2, {1, 0}, {.epsilon = 1})),
            (Reals{-1, 3, 1, 4}));
  EXPECT_EQ(elements<float>(nn::relu(x, {.max_value = 6, .min_value = -1})), (Reals{-1, 2, 4, 6}));
  const Tensor levels = nn::quantize(x, {.scale = {1, 2}, .zero_point = 5, .axis = 3});
  EXPECT_EQ(elements(levels), (Bytes{3, 6, 9, 10}));
  EXPECT_TRUE(same_bits(nn::dequantize(levels, {.scale = {1, 2}, .zero_point = 5, .axis = 3}), x));
  const auto [values, low, high] = nn::quantize_min_max(x);
  EXPECT_EQ(elements(values), (Bytes{0, 85, 128, 255}));
  EXPECT_EQ(elements<float>(nn::dequantize_min_max(values, low, 253)), (Reals{-2, 83, 126, 253}));
  EXPECT_TRUE(throws("variance must not be negative", [&] { nn::batch_norm(x, 0, {1, -1}); }));
}

TEST(Nn, Windows) {
  const Tensor x = reals({1, 1, 1, 3}, {1, 2, 3});
  const Values weights(Reals{1, 10}, {1, 1, 2});
  EXPECT_EQ(elements<float>(nn::depthwise_conv2d(
                x, weights, {.bias = 100, .stride = {2, 1}, .padding = {1, 0}})),
            (Reals{110, 132}));
  EXPECT_EQ(elements(nn::depthwise_conv2d(tensor_of({1, 1, 1, 3}, {3, 4, 5}), weights,
                                          {.dilation = 2,
                                           .x_scale = 2,
                                           .x_zero_point = 2,
                                           .weight_scale = 3,
                                           .weight_zero_point = 1,
                                           .scale = 2,
                                           .zero_point = 7})),
            (Bytes{88}));
  const Tensor responses = nn::local_response_norm(
      x,
      {.size = 3, .region = nn::Region::row, .alpha = 2, .beta = 1, .kappa = 4, .scaled = false});
  EXPECT_NEAR(elements<float>(responses)[1], 2.0 / 32, 1e-7);
  EXPECT_EQ(elements<float>(nn::zero_upsample(x, {2, 1}, {.extra = {1, 0}, .value = 9})),
            (Reals{1, 9, 2, 9, 3, 9}));
  EXPECT_EQ(elements<float>(nn::im2col(x, {2, 1}, {.bias = true})), (Reals{1, 2, 1, 2, 3, 1}));
  EXPECT_EQ(elements<float>(nn::reshape_weights(reals({2, 1, 1, 2}, {1, 2, 3, 4}), {5, 6})),
            (Reals{1, 3, 2, 4, 5, 6}));
}

TEST(Nn, AlongAxes) {
  const Tensor x = reals({1, 2, 1, 2}, {0, 8, 4, 2});
  const Tensor wide = nn::interpolate(x, {.width = 3, .height = 1, .align_corners = true});
  EXPECT_EQ(elements<float>(wide), (Reals{0, 4, 8, 4, 3, 2}));
  EXPECT_EQ(elements(nn::argmax(wide, 1, {.dtype = DType::uint8})), (Bytes{1, 0, 0}));
  EXPECT_EQ(elements<float>(nn::max(wide, -1)), (Reals{8, 4}));
  EXPECT_EQ(elements<float>(nn::softmax(x, {.axis = 1, .beta = 100})), (Reals{0, 1, 1, 0}));
}

}  // namespace
}  // namespace foveal::test
