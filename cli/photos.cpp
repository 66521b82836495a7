#include "photos.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "foveal/io.hpp"
#include "report.hpp"

namespace foveal::cli {

namespace fs = std::filesystem;

std::vector<fs::path> find_photos(const fs::path& input) {
  std::error_code error;
  if (!fs::is_directory(input, error) && !error) return {input};
  const fs::directory_iterator entries(input, error);
  if (error) throw FileError(fmt::format("cannot read {}: {}", input.string(), error.message()));
  std::vector<fs::path> paths;
  int others = 0;
  for (const fs::directory_entry& entry : entries) {
    const fs::path& path = entry.path();
    // Hidden files include the "._photo.jpg" metadata that macOS leaves on memory cards.
    if (entry.is_directory(error) || path.filename().string().starts_with('.')) continue;
    // The demo's own result is an array, and no photo.
    if (has_image_extension(path) && path.extension() != ".npy") {
      paths.push_back(path);
    } else {
      ++others;
    }
  }
  if (paths.empty()) {
    throw FileError(fmt::format("{} has no image files", input.string()));
  }
  if (others != 0) fmt::print("Files ignored, as not named as images: {}\n", others);
  std::sort(paths.begin(), paths.end());
  return paths;
}

bool read_photos(const std::vector<fs::path>& paths,
                 const std::function<void(const fs::path&, const Tensor&)>& use) {
  bool all_read = true;
  int photos = 0;
  std::int64_t pixels = 0;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (photos == kMaxPhotos || pixels >= std::int64_t{kMaxMegapixels} * 1'000'000) {
      fmt::print("Files left out, as the demo stops at {} photos or {} megapixels: {}\n",
                 kMaxPhotos, kMaxMegapixels, paths.size() - i);
      break;
    }
    try {
      const Tensor rgb = read_image(paths[i], {.mode = ReadMode::rgb});
      ++photos;
      pixels += rgb.shape()[0] * rgb.shape()[1];
      use(paths[i], rgb);
    } catch (const FileError& error) {
      report(error);
      all_read = false;
    }
  }
  return all_read;
}

}  // namespace foveal::cli
