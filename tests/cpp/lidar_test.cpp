#include "foveal/lidar.hpp"

#include "foveal/io.hpp"
#include "support.hpp"

namespace foveal::test {
namespace {

using Floats = std::vector<float>;
using Ints = std::vector<int>;

constexpr lidar::Grid kUnitGrid{{0, 0, 0}, {4, 2, 1}, {1, 1, 1}};

Tensor floats_on(Device device, const Dims& shape, const Floats& values) {
  return tensor_of(shape, values, DType::float32).to(device);
}

TEST_P(OnDevice, PackedPointsBecomePillars) {
  struct Packed {
    float x, y, z;
    std::uint8_t intensity;
  };
  const std::vector<Packed> message{{1.5F, 0, 0, 7}, {0, 1, 0, 8}, {1, 0, 0, 9}, {9, 0, 0, 1}};
  constexpr auto kFloat = lidar::FieldType::float32;
  const lidar::Points points(
      tensor_of({64}, message).to(device()), sizeof(Packed),
      {{0, kFloat}, {4, kFloat}, {8, kFloat}, {12, lidar::FieldType::uint8}});
  const lidar::Voxels voxels = lidar::voxelize(points, kUnitGrid, {.max_points = 2});
  EXPECT_EQ(elements<int>(voxels.counts), (Ints{2, 1, 0, 0}));
  EXPECT_EQ(elements<int>(voxels.trim().coords), (Ints{0, 0, 1, 0, 1, 0}));
  const Tensor features = lidar::pillar_features(voxels, kUnitGrid, {.features = 9});
  EXPECT_EQ(elements<float>(features.at(0, 0).at(0, 0)),
            (Floats{1.5, 0, 0, 7, 0.25, 0, 0, 0, -0.5}));

  const lidar::Voxels means = lidar::voxel_mean(points, kUnitGrid);
  const Tensor canvas = lidar::scatter_to_bev(means.points, means.coords, kUnitGrid);
  EXPECT_EQ(elements<float>(canvas.at(0, 3)), (Floats{0, 8, 0, 0, 8, 0, 0, 0}));
  EXPECT_EQ(elements<int>(lidar::voxel_index(points, kUnitGrid).at(1, 2)), (Ints{1, 0, 1, -1}));
  EXPECT_EQ(kUnitGrid.cells(), (std::array{4, 2, 1}));
}

TEST_P(OnDevice, PointsMoveAndProject) {
  const Tensor points = floats_on(device(), {2, 3}, {1, 2, 1, 0, 0, -3});
  EXPECT_EQ(elements<float>(lidar::transform_points(points, {.translation = {0, 0, 1}})),
            (Floats{1, 2, 2, 0, 0, -2}));
  const lidar::Projection seen = lidar::project_points(points, {{10, 0, 5}, {0, 10, 6}, {0, 0, 1}});
  EXPECT_EQ(elements<float>(seen.pixels.at(0, 0)), (Floats{15, 26}));
  EXPECT_EQ(elements(seen.in_front), (Bytes{1, 0}));

  std::vector<double> poses{1, 0, 0, 1e6, 0, 1, 0, 0, 0, 0, 1, 0};
  poses.insert(poses.end(), {1, 0, 0, 1e6 - 0.03125, 0, 1, 0, 0, 0, 0, 1, 0});
  const Tensor first = points.slice(0, {.stop = 1});
  const lidar::Cloud merged = lidar::merge_sweeps(Tensor::list({first, first}), {poses, {2, 3, 4}},
                                                  {1.7e9, 1.7e9 - 0.125}, {.max_points = 5});
  EXPECT_EQ(elements<float>(merged.trim().points), (Floats{1, 2, 1, 0, 0.96875, 2, 1, 0.125}));
}

TEST_P(OnDevice, AFusedFunctionReturnsARecord) {
  const Tensor boxes = floats_on(device(), {3, 4}, {0, 0, 4, 4, 0, 1, 4, 4, 9, 9, 12, 12});
  const Tensor scores = floats_on(device(), {3}, {0.5, 0.75, 0.25});
  const auto select =
      fuse([](const Tensor& b, const Tensor& s, Number iou) { return nms(b, s, iou); });
  const Selection kept = select(boxes, scores, 0.5);
  EXPECT_EQ(elements<int>(kept.indices), (Ints{1, 2, -1}));
  const Tensor moved =
      transform_boxes(boxes, {{2, 0, 1}, {0, 1, 0}}, {.indices = kept.trim().indices});
  EXPECT_EQ(elements<float>(moved), (Floats{1, 1, 9, 4, 19, 9, 25, 12}));
  select.bind({boxes, scores, 0.75}, tensors_of(kept)).run();
  EXPECT_EQ(elements<int>(kept.indices), (Ints{1, 0, 2}));
}

TEST_P(OnDevice, HeadsBecomeBoxes) {
  const auto head = [&](std::int64_t channels, float value) {
    return floats_on(device(), {channels, 2, 4}, Floats(8 * channels, value));
  };
  const Tensor heatmap = floats_on(device(), {1, 2, 4}, {1, 2, -9, -9, -9, -9, -9, 0});
  const auto decode = [&](std::optional<lidar::Convention> convention) {
    return lidar::decode_centerpoint(heatmap, head(2, 0.5), head(1, 1), head(3, 0), head(2, 0), {},
                                     {.grid = kUnitGrid, .convention = convention});
  };
  EXPECT_TRUE(throws("convention must be one of", [&] { decode({}); }));
  const lidar::Detections found = decode(lidar::Convention::mmdet3d).trim();
  EXPECT_EQ(elements<float>(found.boxes.at(1, 0)), (Floats{1.5, 0.5, 3.5}));
  EXPECT_EQ(elements<float>(lidar::rotated_iou(found.boxes, found.boxes).at(0, 0)),
            (Floats{1, 0, 0}));
  EXPECT_EQ(elements<int>(lidar::rotated_nms(found.boxes, found.scores, 0).count), Ints{3});
  EXPECT_EQ(elements<int>(lidar::circle_nms(found.boxes, found.scores, 1.5).indices),
            (Ints{0, 2, -1}));
}

TEST(PointFiles, PcdFieldsFollowTheCoordinates) {
  const TemporaryFolder folder;
  write_file(folder / "a.pcd",
             "FIELDS i x y z\nSIZE 1 4 4 4\nTYPE U F F F\nPOINTS 1\nDATA ascii\n9 1 2 3\n");
  EXPECT_EQ(elements<float>(read_points(folder / "a.pcd")), (Floats{1, 2, 3, 9}));
  EXPECT_TRUE(throws<FileError>("b.bin", [&] { read_points(folder / "b.bin"); }));
}

}  // namespace
}  // namespace foveal::test
