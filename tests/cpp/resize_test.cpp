// The pixels themselves are tested from Python. This checks that C++ passes each argument on.
#include "support.hpp"

namespace foveal::test {
namespace {

TEST(Resize, Sizes) {
  const Tensor x = tensor_of({1, 4}, {0, 40, 80, 120});
  EXPECT_EQ(elements(resize(x, {.width = 2, .height = 1})), (Bytes{20, 100}));
  EXPECT_EQ(
      elements(resize(x, {.width = 2, .height = 1, .interpolation = Interpolation::nearest_exact})),
      (Bytes{40, 120}));
  EXPECT_EQ(resize(x, {.short_side = 3}).shape(), (Dims{3, 12}));
  const Tensor list = resize(Tensor::list({x, x}), {.width = {2, 5}, .height = 3});
  EXPECT_EQ(list.items()[1].shape(), (Dims{3, 5}));
  EXPECT_EQ(elements(center_crop(x, {.width = 2, .height = 1})), (Bytes{40, 80}));
}

TEST(Resize, Letterbox) {
  const Tensor x = filled({2, 4}, 7);
  const auto [image, transform] = letterbox(x, {.width = 2, .height = 3});
  EXPECT_EQ(elements(image), (Bytes{114, 114, 7, 7, 114, 114}));
  EXPECT_EQ(elements<float>(transform), (std::vector<float>{2, 0, 0, 0, 2, -2}));
  const Letterboxed corner = letterbox(
      filled({1, 1}, 7), {.width = 2, .height = 2, .value = 1, .center = false, .enlarge = false});
  EXPECT_EQ(elements(corner.image), (Bytes{7, 1, 1, 1}));
}

TEST(Resize, Boxes) {
  const Tensor x = tensor_of({2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor boxes = tensor_of<float>({2, 4}, {1, 1, 3, 2, 0, 0, 2, 1}, DType::float32);
  EXPECT_EQ(elements(crop_resize(x, boxes, {.width = 2, .height = 1})), (Bytes{5, 6, 1, 2}));
  EXPECT_EQ(elements(crop_resize(x, boxes, {.width = 2, .height = 1, .count = 1})),
            (Bytes{5, 6, 0, 0}));
}

}  // namespace
}  // namespace foveal::test
