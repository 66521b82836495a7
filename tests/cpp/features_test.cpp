#include "support.hpp"

namespace foveal::test {
namespace {

using Ints = std::vector<std::int32_t>;
using Floats = std::vector<float>;

/// A bright 16x16 square, with its corner at (x, 20) of 64x64 pixels.
Tensor square_at(int x) {
  Bytes pixels(64 * 64);
  for (int y = 20; y < 36; ++y) std::fill_n(pixels.begin() + y * 64 + x, 16, 200);
  return tensor_of({64, 64}, pixels);
}

TEST(Features, EdgesMakeOneBlob) {
  const Tensor edges = canny(square_at(20), 50, 150, {.l2_gradient = true});
  const Components all = connected_components(edges, {.max_blobs = 5});
  EXPECT_EQ(all.areas.shape(), Dims{5});
  const Components blobs = all.trim();
  EXPECT_EQ(blobs.labels.shape(), (Dims{64, 64}));
  EXPECT_EQ(elements<std::int32_t>(blobs.boxes), (Ints{19, 19, 17, 17}));
  EXPECT_EQ(elements<float>(connected_components(square_at(20)).trim().centroids),
            (Floats{27.5F, 27.5F}));
}

TEST(Features, CornersAreFoundAndTracked) {
  const Tensor before = square_at(20);
  EXPECT_EQ(elements<std::int32_t>(fast_corners(before, {.nonmax_suppression = false}).count)[0],
            24);
  const Corners corners = good_features(before, {.max_corners = 1, .min_distance = 5});
  EXPECT_EQ(elements<float>(corners.points), (Floats{35, 35}));

  const TrackOptions options{.win_size = {9, 11}, .count = corners.count};
  const Tracks tracks = track_points(before, square_at(22), corners.points, options);
  EXPECT_NEAR(elements<float>(tracks.points)[0], 37, 0.05);
  const Tracks again =
      track_points(Pyramid(before, 3), Pyramid(square_at(22), 3), corners.points, options);
  EXPECT_EQ(elements<float>(again.points), elements<float>(tracks.points));
}

TEST(Features, SearchesFindTheShift) {
  const Tensor left = square_at(30);
  const Tensor disparities = stereo_bm(left, square_at(25), {.disparities = 16, .block_size = 9});
  EXPECT_EQ(elements<std::int16_t>(disparities)[28 * 64 + 30], 5 * 16);
  const Tensor model = left.slice(0, {18, 24}).slice(1, {28, 34});
  const Tensor scores = match_template(square_at(25), model, MatchMethod::sqdiff);
  EXPECT_EQ(elements<std::int32_t>(min_max_loc(scores).min_loc), (Ints{23, 18}));
}

TEST(Features, AWindowsDescriptorDetectsIt) {
  const HogOptions hog{.win_size = 32, .bins = 6, .win_sigma = 5};
  const Tensor descriptors = hog_descriptors(square_at(20), hog);
  ASSERT_EQ(descriptors.shape(), (Dims{25, 216}));
  const Floats weights = elements<float>(descriptors.at(0, 6));
  double own = 0;
  for (const float weight : weights) own += weight * weight;
  const HogDetections found =
      hog_detect(square_at(28), weights,
                 {.hog = hog, .hit_threshold = 0.99 * own, .scale = 1, .group_threshold = 0});
  EXPECT_EQ(elements<std::int32_t>(found.trim().boxes), (Ints{16, 8, 32, 32}));
}

}  // namespace
}  // namespace foveal::test
