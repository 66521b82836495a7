// The text itself is tested from Python.
#include <algorithm>

#include "support.hpp"

namespace foveal::test {
namespace {

TEST(Pipelines, RunAsTheirOperatorsDo) {
  const Pipeline pipeline = Pipeline::parse("resize(width=9, height=7) | median_blur(3)");
  const Tensor x = noise({20, 30, 3});
  const Tensor expected = median_blur(resize(x, {.width = 9, .height = 7}), 3);
  EXPECT_TRUE(same_bits(pipeline(x), expected));
  const Tensor out = filled({7, 9, 3}, 0);
  pipeline(x, out);
  EXPECT_TRUE(same_bits(out, expected));

  const TemporaryFolder folder;
  pipeline.save(folder / "saved");
  EXPECT_EQ(Pipeline::load(folder / "saved").text(),
            "resize(width=9, height=7) | median_blur(size=3)");
}

TEST(Pipelines, GiveSeveralResultsOnlyAsAFunction) {
  const Pipeline pipeline = Pipeline::parse("min_max");
  const Tensor x = tensor_of({1, 3}, {5, 9, 2});
  EXPECT_TRUE(throws("several results", [&] { pipeline(x); }));
  EXPECT_EQ(elements(pipeline.function().run({x}).at(1)), Bytes{9});
}

TEST(Pipelines, ListTheirOperators) {
  const std::vector<StepDescription> all = Pipeline::operators();
  const auto crop = std::ranges::find(all, "crop", &StepDescription::name);
  ASSERT_NE(crop, all.end());
  EXPECT_EQ(crop->signature, "crop(x=0, y=0, *, width, height)");
}

}  // namespace
}  // namespace foveal::test
