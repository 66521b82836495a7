// The pixels themselves are tested from Python. This checks that C++ passes each argument on.
#include "support.hpp"

namespace foveal::test {
namespace {

TEST(Warp, Arguments) {
  const Tensor x = tensor_of({2, 2}, {10, 20, 30, 40});
  const Values shift{{1, 0, 1}, {0, 1, 0}};
  EXPECT_EQ(elements(warp_affine(x, shift, {.value = 7})), (Bytes{7, 10, 7, 30}));
  EXPECT_EQ(elements(warp_affine(x, shift, {.border = Border::wrap, .inverse = true})),
            (Bytes{20, 10, 40, 30}));
  EXPECT_EQ(
      elements(warp_perspective(x, {{4, 0, 0}, {0, 2, 0}, {0, 0, 2}}, {.width = 3, .height = 1})),
      (Bytes{10, 15, 20}));
  EXPECT_EQ(elements(rotate(x, 90, {.center = {0.5, 0.5}})), (Bytes{20, 40, 10, 30}));
  EXPECT_EQ(elements(rotate(x, 0, {.shift = {0, 1}})), (Bytes{0, 0, 10, 20}));
  EXPECT_TRUE(throws("singular", [&] { warp_affine(x, {{1, 2, 0}, {2, 4, 0}}); }));
  EXPECT_TRUE(throws("nearest, linear, cubic",
                     [&] { rotate(x, 1, {.interpolation = static_cast<Interpolation>(3)}); }));
}

TEST(Warp, AFusedFunctionTakesNewMatrices) {
  const auto move = fuse([](const Tensor& x, const Values& m) { return warp_affine(x, m); });
  const Tensor x = tensor_of({1, 3}, {1, 2, 3});
  EXPECT_EQ(elements(move(x, Values{{1, 0, 1}, {0, 1, 0}})), (Bytes{0, 1, 2}));
  EXPECT_EQ(elements(move(x, Values{{1, 0, 2}, {0, 1, 0}})), (Bytes{0, 0, 1}));
}

TEST(Warp, UndistortMaps) {
  const auto [map_x, map_y] = undistort_maps(
      {{2, 0, 0}, {0, 2, 0}, {0, 0, 1}}, {0, 0, 0, 0},
      {.width = 3, .height = 1, .new_camera_matrix = {{4, 0, 0}, {0, 4, 0}, {0, 0, 1}}});
  EXPECT_EQ(elements(remap(tensor_of({1, 2}, {10, 20}), map_x, map_y)), (Bytes{10, 15, 20}));
}

TEST(Pyramids, Arguments) {
  const Tensor x = tensor_of({1, 4}, {16, 0, 0, 32});
  EXPECT_EQ(elements(pyr_down(x)), (Bytes{6, 9}));
  EXPECT_EQ(elements(pyr_down(x, {.border = Border::replicate})), (Bytes{11, 11}));
  EXPECT_EQ(elements(pyr_up(tensor_of({1, 2}, {0, 8}), {.width = 3, .height = 1})),
            (Bytes{2, 4, 7}));
  const Pyramid pyramid(x, 3, {.halving = Halving::mean, .copy = false});
  ASSERT_EQ(pyramid.levels().size(), 3);
  EXPECT_EQ(pyramid.levels()[0].data(), x.data());
  EXPECT_EQ(elements(pyramid.layer({.width = 2, .height = 1})), (Bytes{8, 16}));
  EXPECT_EQ(elements(pyramid.layer({.width = 3, .height = 1})), (Bytes{16, 0, 32}));
  const Pyramid of_list(Tensor::list({x, tensor_of({1, 2}, {3, 5})}), 2);
  EXPECT_EQ(elements(of_list.layer({.width = 2, .height = 1})), (Bytes{6, 9, 3, 5}));
}

}  // namespace
}  // namespace foveal::test
