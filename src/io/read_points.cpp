// Point files: bare float32 rows, and PCD.
#include <algorithm>

#include "core/fail.hpp"
#include "foveal/io.hpp"
#include "io/file.hpp"
#include "io/pcd.hpp"
#include "io/text.hpp"

namespace foveal {
namespace {

Tensor read_pcd(std::string_view bytes) {
  Tensor points;
  io::parse_pcd(bytes, [&](std::int64_t rows, std::int64_t columns) {
    points = Tensor::empty({rows, columns}, DType::float32);
    return static_cast<float*>(points.data());
  });
  return points;
}

Tensor read_rows(std::string_view bytes, std::int64_t columns) {
  if (bytes.size() % (4 * columns) != 0) {
    fail<FileError>("its {} bytes are not whole rows of {} float32; say how many `columns` it has",
                    bytes.size(), columns);
  }
  Tensor points = Tensor::empty({std::ssize(bytes) / 4 / columns, columns}, DType::float32);
  std::copy(bytes.begin(), bytes.end(), static_cast<char*>(points.data()));
  return points;
}

Tensor read_cloud(const std::filesystem::path& path, std::optional<int> columns) {
  const std::string name = io::lowered(path.filename().native());
  const Tensor whole = io::read_whole(io::open_file(path).get());
  const std::string_view bytes = io::text_of(whole);
  if (name.ends_with(".pcd") || bytes.starts_with("# .PCD") || bytes.starts_with("VERSION ")) {
    if (columns) throw FileError("a PCD file names its own fields, so leave out `columns`");
    return read_pcd(bytes);
  }
  if (!columns && !name.ends_with(".bin"))
    throw FileError("it is neither .pcd nor .bin; for bare float32 rows, give `columns`");
  return read_rows(bytes, columns.value_or(name.ends_with(".pcd.bin") ? 5 : 4));
}

}  // namespace

Tensor read_points(const std::filesystem::path& path, const ReadPointsOptions& options) {
  if (options.columns && *options.columns < 3)
    fail("read_points: columns must be at least 3, got {}", *options.columns);
  try {
    return read_cloud(path, options.columns).to(options.device);
  } catch (const FileError& error) {
    fail<FileError>("cannot read {}: {}", path.string(), error.what());
  }
}

}  // namespace foveal
