// Image and point files.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <deque>

#include "arrays.hpp"
#include "core/fail.hpp"
#include "foveal/io.hpp"

namespace foveal::python {
namespace {

constexpr const char* kReadImageHelp =
    R"(Reads an image as a Tensor, or a list of them as a list, on all cores.

source: a path, the bytes of a file, or a list or tuple of those. The content decides the format:
    JPEG, PNG, TIFF, WebP, BMP, PNM or NumPy's .npy.
mode: "unchanged" keeps the bit depth and alpha: (H, W) for gray, else (H, W, C) in RGB order.
    "rgb" gives uint8 (H, W, 3), and "gray" uint8 (H, W); both drop alpha.
device: where the result lives; by default the CPU, where .numpy() gives it without a copy.

Images come out upright, and palettes and CMYK as RGB. A .npy file gives its array, of any shape.
A file that is missing, truncated or of over 2**28 pixels raises FileError, which names it.

    photo = fv.read_image("photo.jpg").numpy()
    batch = fv.resize(fv.read_image(paths, mode="rgb"), width=224, height=224))";

constexpr const char* kWriteImageHelp =
    R"(Writes an image in the format that the extension names. The file appears whole or not at all.

path: ends in one of these.
    .jpg .jpeg  uint8, gray or RGB
    .png        uint8 or uint16, 1 to 4 channels
    .tif .tiff  any type, 1 to 4 channels
    .webp       uint8, 1 to 4 channels; gray is stored as RGB
    .bmp        uint8, gray, RGB or RGBA
    .ppm .pnm   uint8 or uint16, gray or RGB; .pgm is for gray, and .pbm for 0 and 255 alone
    .npy        any type and shape
image: (H, W) or (H, W, C) in RGB order, as any array on any device. A bool mask is 0 and 255.
quality: from 1 to 100, for JPEG and WebP. By default JPEG's is 95, and WebP is lossless.

An image that the format cannot hold raises InvalidArgument; nothing is rounded or dropped to fit.

    fv.write_image("small.jpg", fv.resize(photo, short_side=256), quality=85))";

ReadMode to_read_mode(std::string_view name) {
  if (name == "unchanged") return ReadMode::unchanged;
  if (name == "rgb") return ReadMode::rgb;
  if (name == "gray") return ReadMode::gray;
  fail("read_image: mode must be unchanged, rgb or gray, got '{}'", name);
}

/// An object's bytes, which cannot move or shrink while this lives.
class HeldBytes {
 public:
  explicit HeldBytes(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) != 0) throw nb::python_error();
  }
  ~HeldBytes() { PyBuffer_Release(&view_); }
  HeldBytes(const HeldBytes&) = delete;
  HeldBytes& operator=(const HeldBytes&) = delete;

  std::span<const std::byte> span() const {
    return {static_cast<const std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

ImageSource to_image_source(nb::handle object, std::deque<HeldBytes>& held) {
  // NumPy's strings have a buffer too.
  if (!PyUnicode_Check(object.ptr()) && PyObject_CheckBuffer(object.ptr())) {
    return held.emplace_back(object).span();
  }
  std::filesystem::path path;
  if (!nb::try_cast(object, path)) {
    fail<BadCall>("read_image: source must be a path, bytes or a list of them, got {}",
                  name_of_type(object));
  }
  return path;
}

Device device_or_cpu(nb::handle device) { return device.is_none() ? Device() : to_device(device); }

nb::object read_image_or_list(nb::handle source, std::string_view mode, nb::handle device) {
  const ReadOptions options{to_read_mode(mode), device_or_cpu(device)};
  const bool many = PyList_Check(source.ptr()) || PyTuple_Check(source.ptr());
  std::deque<HeldBytes> held;
  std::vector<ImageSource> sources;
  for (const nb::handle item : many ? nb::tuple(source) : nb::make_tuple(source)) {
    sources.push_back(to_image_source(item, held));
  }
  std::vector<Tensor> images;
  {
    const nb::gil_scoped_release unlocked;
    images = many ? read_images(sources, options) : std::vector{read_image(sources[0], options)};
  }
  if (!many) return nb::cast(images[0]);
  nb::list list;
  for (const Tensor& image : images) list.append(image);
  return list;
}

}  // namespace

void bind_files(nb::module_& module) {
  using namespace nb::literals;
  module.def("read_image", read_image_or_list, "source"_a.none(), nb::kw_only(),
             "mode"_a = "unchanged", "device"_a = nb::none(), kReadImageHelp);

  module.def(
      "write_image",
      [](const std::filesystem::path& path, nb::handle image, std::optional<int> quality) {
        const Tensor tensor = Arrays(true).import(image, "write_image: image");
        const nb::gil_scoped_release unlocked;
        write_image(path, tensor, {quality});
      },
      "path"_a, "image"_a.none(), nb::kw_only(), "quality"_a = nb::none(), kWriteImageHelp);

  module.def(
      "read_points",
      [](const std::filesystem::path& path, std::optional<int> columns, nb::handle device) {
        const Device where = device_or_cpu(device);
        const nb::gil_scoped_release unlocked;
        return read_points(path, {columns, where});
      },
      "path"_a, nb::kw_only(), "columns"_a = nb::none(), "device"_a = nb::none(),
      "Reads a .bin or PCD file as float32 rows: x, y, z, and then the file's other fields.\n\n"
      "A .bin file has `columns` numbers a point: by default 5 for nuScenes' .pcd.bin, else 4.");
}

}  // namespace foveal::python
