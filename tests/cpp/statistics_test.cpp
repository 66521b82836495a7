#include "support.hpp"

namespace foveal::test {
namespace {

using Ints = std::vector<std::int32_t>;

TEST_P(OnDevice, SeveralResultsComeInAStruct) {
  const Tensor x = tensor_of({2, 3}, Bytes{4, 9, 2, 2, 9, 4}).to(device());
  const MinMaxLoc found = min_max_loc(x);
  EXPECT_EQ(elements(found.min), Bytes{2});
  EXPECT_EQ(elements(found.max), Bytes{9});
  EXPECT_EQ(elements<std::int32_t>(found.min_loc), (Ints{2, 0}));
  EXPECT_EQ(elements<std::int32_t>(found.max_loc), (Ints{1, 0}));

  min_max_loc(tensor_of({2, 3}, Bytes{4, 4, 4, 4, 1, 4}).to(device()), {}, found);
  EXPECT_EQ(elements<std::int32_t>(found.min_loc), (Ints{1, 1}));
  EXPECT_TRUE(throws("a tensor for each result", [&] { min_max(x, {}, {.min = found.min}); }));
}

TEST(Statistics, OptionsReachTheirOperators) {
  const Tensor x = tensor_of({2, 2}, Bytes{3, 4, 0, 200});
  const Tensor mask = tensor_of({2, 2}, Bytes{1, 1, 1, 0});
  EXPECT_EQ(elements<std::int64_t>(sum(x, {.mask = mask}))[0], 7);
  EXPECT_EQ(elements<std::int32_t>(count_nonzero(x, {.mask = mask}))[0], 2);
  EXPECT_EQ(elements<double>(norm(x, {.mask = mask}))[0], 5);
  EXPECT_EQ(elements<double>(norm(x, {.norm_type = NormType::inf}))[0], 200);
  EXPECT_EQ(elements<float>(mean_stddev(x, {.dtype = DType::float32}).mean)[0], 51.75F);
  EXPECT_EQ(elements<std::int32_t>(histogram(x, {.bins = 2, .range = {0, 8}})), (Ints{2, 1}));
  EXPECT_EQ(elements<std::int32_t>(histogram(x, {.edges = {1, 5, 255}})), (Ints{2, 1}));
  EXPECT_EQ(elements(otsu(x)), Bytes{4});
  EXPECT_EQ(elements(equalize_hist(x)), (Bytes{85, 170, 0, 255}));
  EXPECT_EQ(elements(clahe(x, {.clip_limit = 0, .tile_grid_size = {1, 1}})),
            (Bytes{128, 191, 64, 255}));
  EXPECT_EQ(elements<std::int32_t>(integral(x)), (Ints{0, 0, 0, 0, 3, 7, 0, 3, 207}));
  EXPECT_EQ(elements<double>(sqr_integral(x)).back(), 40025);
  EXPECT_EQ(elements<float>(column_sum(x, {.dtype = DType::float32})).back(), 204);
}

}  // namespace
}  // namespace foveal::test
