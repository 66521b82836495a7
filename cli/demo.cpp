#include "demo.hpp"

#include <fmt/format.h>

#include <chrono>
#include <filesystem>

#include "folders.hpp"
#include "foveal/foveal.hpp"
#include "foveal/io.hpp"
#include "photos.hpp"
#include "scene.hpp"
#include "sheet.hpp"

namespace foveal::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kModelSize = 640;
constexpr int kSceneFrames = 16;
/// How many images the picture shows.
constexpr std::size_t kShown = 3;

Values channel_means() { return {124, 116, 104}; }
Values channel_deviations() { return {58, 57, 57}; }

Tensor to_model_input(const Tensor& y, const Tensor& uv) {
  const Tensor rgb =
      convert_color(Planes{y, uv}, Color::nv12, Color::rgb, {.matrix = Matrix::bt709});
  const Tensor small = resize(rgb, {.width = kModelSize, .height = kModelSize});
  return to_planar(normalize(
      small, {.mean = channel_means(), .std = channel_deviations(), .dtype = DType::float16}));
}

Tensor to_picture(const Tensor& planar) {
  return convert(planar.permute({1, 2, 0}), DType::uint8,
                 {.scale = channel_deviations(), .shift = channel_means()});
}

/// As a camera would deliver it. An odd size repeats its last row or column in the chroma.
Planes encode_nv12(const Tensor& rgb) {
  const std::int64_t height = rgb.shape()[0];
  const std::int64_t width = rgb.shape()[1];
  const Tensor even = pad(rgb, 0, height % 2, 0, width % 2, {.border = Border::replicate});
  const Tensor frame = convert_color(even, Color::rgb, Color::nv12, {.matrix = Matrix::bt709});
  return {frame.slice(0, {0, height}).slice(1, {0, width}).expand(2),
          frame.slice(0, {even.shape()[0], frame.shape()[0]}).reshape({(height + 1) / 2, -1, 2})};
}

struct Batch {
  Planes frames;
  /// The first few, as they were before encoding.
  std::vector<Tensor> originals;
  bool all_read = true;
};

Batch scene_batch() {
  const Scene scene;
  Batch batch;
  batch.frames = {
      Tensor::empty({kSceneFrames, Scene::kHeight, Scene::kWidth, 1}, DType::uint8),
      Tensor::empty({kSceneFrames, Scene::kHeight / 2, Scene::kWidth / 2, 2}, DType::uint8)};
  for (int i = 0; i < kSceneFrames; ++i) {
    const Tensor rgb = scene.frame(static_cast<float>(i) / kSceneFrames);
    const Planes frame = encode_nv12(rgb);
    batch.frames.y.at(0, i).copy_from(frame.y);
    batch.frames.uv.at(0, i).copy_from(frame.uv);
    if (i == 0) batch.originals.push_back(rgb);
  }
  fmt::print("Input:  a drawn scene, {} NV12 frames of {}x{}\n", kSceneFrames, Scene::kWidth,
             Scene::kHeight);
  return batch;
}

Batch photo_batch(const std::vector<fs::path>& paths) {
  Batch batch;
  std::vector<Tensor> y;
  std::vector<Tensor> uv;
  batch.all_read = read_photos(paths, [&](const fs::path& path, const Tensor& rgb) {
    fmt::print("{:<7} [{}] {}, {}x{}\n", y.empty() ? "Input:" : "", y.size(), path.string(),
               rgb.shape()[1], rgb.shape()[0]);
    const Planes frame = encode_nv12(rgb);
    y.push_back(frame.y);
    uv.push_back(frame.uv);
    if (batch.originals.size() < kShown) batch.originals.push_back(rgb);
  });
  if (y.empty()) throw FileError("no photo could be read");
  batch.frames = {Tensor::list(y), Tensor::list(uv)};
  return batch;
}

/// Doubles the count of runs until they take long enough to time, which also warms the device.
double seconds_per_run(const Bound& bound, const Stream& stream) {
  constexpr double kEnough = 0.25;
  bound.run(stream);
  stream.synchronize();
  for (int runs = 1;; runs *= 2) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) bound.run(stream);
    stream.synchronize();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (elapsed.count() >= kEnough) return elapsed.count() / runs;
  }
}

void refuse_to_overwrite(const std::vector<fs::path>& inputs, const fs::path& output) {
  for (const fs::path& input : inputs) {
    std::error_code absent;
    if (!fs::equivalent(input, output, absent)) continue;
    throw InvalidArgument(fmt::format(
        "the results would overwrite the input {}; choose another folder with -o", input.string()));
  }
}

}  // namespace

bool run_demo(const DemoOptions& options) {
  const Device device = options.device.empty() ? fastest_device() : Device(options.device);
  const fs::path tensor_path = fs::path(options.output) / "model_input.npy";
  const fs::path picture_path = fs::path(options.output) / "before_after.png";
  const auto photos = options.input.empty() ? std::vector<fs::path>() : find_photos(options.input);
  for (const fs::path& output : {tensor_path, picture_path}) refuse_to_overwrite(photos, output);

  fmt::print("Device: {}, {}{}\n", device.name(), device.description(),
             options.device.empty() ? " (the fastest here; --device picks another)" : "");
  const Batch batch = photos.empty() ? scene_batch() : photo_batch(photos);
  make_folder(options.output);

  const auto prepare = fuse(to_model_input);
  const std::vector<Values> frames{batch.frames.y.to(device), batch.frames.uv.to(device)};
  fmt::print("\n{}\n\n", prepare.plan(frames).text);
  const Bound bound = prepare.bind(frames);
  const double seconds = seconds_per_run(bound, Stream::current(device));
  const Tensor result = bound.outputs().front().to(Device());
  const std::int64_t count = result.shape()[0];
  fmt::print(
      "Speed:  {:.0f} frames per second ({:.3g} ms per batch of {}, already on the device)\n",
      static_cast<double>(count) / seconds, seconds * 1e3, count);

  write_image(tensor_path, result);
  fmt::print("Wrote:  {}, {} {}\n", tensor_path.string(), to_string(result.dtype()),
             to_string(result.shape()));
  std::vector<BeforeAfter> rows;
  rows.reserve(batch.originals.size());
  for (const Tensor& original : batch.originals) {
    rows.push_back({original, to_picture(result.at(0, static_cast<double>(rows.size())))});
  }
  write_image(picture_path, side_by_side(rows));
  fmt::print("        {}, the input beside the tensor with its normalisation undone\n",
             picture_path.string());
  return batch.all_read;
}

}  // namespace foveal::cli
