// The pixels themselves are tested from Python. This checks that C++ passes each argument on.
#include "support.hpp"

namespace foveal::test {
namespace {

TEST(Layout, Arguments) {
  const Tensor x = tensor_of({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(elements(transpose(x)), (Bytes{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(elements(flip(x, Flip::horizontal)), (Bytes{3, 2, 1, 6, 5, 4}));
  EXPECT_EQ(elements(pad(x, 1, 0, 0, 1, {.value = 9})),
            (Bytes{9, 9, 9, 9, 1, 2, 3, 9, 4, 5, 6, 9}));
  EXPECT_EQ(elements(pad(x, 0, 0, 1, 0, {.border = Border::wrap})),
            (Bytes{3, 1, 2, 3, 6, 4, 5, 6}));
  EXPECT_EQ(elements(take(x, tensor_of<int>({2}, {2, -1}, DType::int32), {.axis = 1})),
            (Bytes{3, 0, 6, 0}));
  EXPECT_EQ(elements(swap_channels(x.expand(0), {2, 0})), (Bytes{3, 1, 6, 4}));
  EXPECT_EQ(elements(from_planar(x.expand(1))), (Bytes{1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(same_bits(merge(split(x.expand(0))), x.expand(0)));
  EXPECT_TRUE(throws("1 to 4 images", [&] { merge({x, x, x, x, x}); }));
}

TEST(Layout, ThreePlanes) {
  const Planes frame{filled({1, 2}, 81), filled({1, 1}, 90), filled({1, 1}, 240)};
  EXPECT_EQ(elements(convert_color(frame, Color::i420, Color::rgb, {.matrix = Matrix::bt601})),
            (Bytes{254, 0, 0, 254, 0, 0}));
}

}  // namespace
}  // namespace foveal::test
