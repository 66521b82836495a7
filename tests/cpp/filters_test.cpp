// The pixels themselves are tested from Python. This checks that C++ passes each argument on.
#include "support.hpp"

namespace foveal::test {
namespace {

using Shorts = std::vector<std::int16_t>;

TEST(Filters, Arguments) {
  const Tensor x = tensor_of({1, 4}, {0, 30, 90, 60});
  EXPECT_EQ(elements(box_blur(x, {3, 1})), (Bytes{20, 40, 60, 80}));
  const BoxBlurOptions sums{{0, 0}, false, Border::constant, 250, DType::int16};
  EXPECT_EQ(elements<std::int16_t>(box_blur(x, {2, 1}, sums)), (Shorts{30, 120, 150, 310}));
  EXPECT_EQ(elements(gaussian_blur(x, 3, {.border = Border::replicate})), (Bytes{8, 38, 68, 68}));
  EXPECT_EQ(elements(gaussian_blur(x, 3, {.sigma = 0.01})), elements(x));
  EXPECT_EQ(elements(filter2d(x, {{0, 0, 1}, {0, 0, 0}}, {.anchor = {1, 0}, .delta = 1})),
            (Bytes{31, 91, 61, 91}));
  EXPECT_EQ(elements(sep_filter2d(x, {1, 0, 0}, 2, {.border = Border::wrap})),
            (Bytes{120, 0, 60, 180}));
  EXPECT_EQ(elements<std::int16_t>(sobel(x, 1, 0, {.size = 1, .scale = -1})),
            (Shorts{0, -90, -30, 0}));
  EXPECT_EQ(elements<std::int16_t>(scharr(x, 1, 0, {.delta = 1})), (Shorts{1, 1441, 481, 1}));
  EXPECT_EQ(elements<std::int16_t>(laplacian(x)), (Shorts{60, 30, -90, 60}));
  EXPECT_EQ(elements(median_blur(x, 3)), (Bytes{0, 30, 60, 60}));
  EXPECT_EQ(elements(bilateral_filter(x, 3, 1, 100)), elements(x));
  EXPECT_EQ(elements(adaptive_threshold(x, 7, {.mode = ThresholdMode::binary_inv, .c = -11})),
            (Bytes{7, 7, 0, 7}));
  EXPECT_TRUE(throws("takes no size", [&] { scharr(x, 1, 0, {.size = 5}); }));
  EXPECT_TRUE(throws("equally long", [&] { filter2d(x, {{1, 2}, {1, 2, 3}}); }));
}

TEST(Morphology, Arguments) {
  const Tensor x = tensor_of({1, 5}, {5, 9, 1, 7, 8});
  const Values row = structuring_element(ElementShape::rect, {2, 1});
  EXPECT_EQ(elements(erode(x)), (Bytes{5, 1, 1, 1, 7}));
  EXPECT_EQ(elements(erode(x, row, {.anchor = {0, 0}, .value = 3})), (Bytes{5, 1, 1, 7, 3}));
  EXPECT_EQ(elements(dilate(x, row, {.iterations = 2})), (Bytes{5, 9, 9, 9, 8}));
  EXPECT_EQ(elements(morphology(x, Morphology::gradient, 3)), (Bytes{4, 8, 8, 7, 1}));
}

}  // namespace
}  // namespace foveal::test
