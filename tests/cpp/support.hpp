// What the tests share.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "foveal/foveal.hpp"

namespace foveal {

inline void PrintTo(const Device& device, std::ostream* out) { *out << device.name(); }
inline void PrintTo(const Dims& dims, std::ostream* out) { *out << to_string(dims); }

namespace test {

namespace fs = std::filesystem;
using Bytes = std::vector<std::uint8_t>;

/// Its tests run once on each of devices().
class OnDevice : public testing::TestWithParam<Device> {
 protected:
  static Device device() { return GetParam(); }
};

bool has_device(DeviceKind kind);

/// Random bytes on the CPU.
Tensor noise(const Dims& shape, unsigned seed = 1, DType dtype = DType::uint8);
/// uint8 on the CPU.
Tensor filled(const Dims& shape, std::uint8_t value);

template <class T = std::uint8_t>
Tensor tensor_of(const Dims& shape, const std::vector<T>& values, DType dtype = DType::uint8) {
  Tensor tensor = Tensor::empty(shape, dtype);
  std::memcpy(tensor.data(), values.data(), values.size() * sizeof(T));
  return tensor;
}

template <class T = std::uint8_t>
std::vector<T> elements(const Tensor& tensor) {
  const Tensor host = tensor.to(Device()).contiguous();
  const auto* first = static_cast<const T*>(host.data());
  const std::size_t count = host.shape().product() * size_of(host.dtype()) / sizeof(T);
  return {first, first + count};
}

testing::AssertionResult same_bits(const Tensor& a, const Tensor& b);
testing::AssertionResult contains(std::string_view text, std::string_view part);

/// Whether `call` throws an `E` whose message has `part` in it.
template <class E = InvalidArgument>
testing::AssertionResult throws(std::string_view part, const std::function<void()>& call) {
  try {
    call();
  } catch (const E& error) {
    return contains(error.what(), part);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// Jobs that many tests share, since each distinct kernel takes a while to compile.
/// NV12 frames to a (3, 24, 32) float16 input each.
Tensor prepare_frames(const Tensor& frames);
/// The same, with the means as a parameter.
Tensor prepare_with_means(const Tensor& frames, const Values& means);
/// Needs two kernels, and scratch between them.
Tensor resize_twice(const Tensor& image);
/// 255 - x, in uint8.
Tensor invert(const Tensor& x, const Tensor& out = {});

/// Forks, and runs `work` in the child. The child is killed if it hangs.
int start_child(const std::function<bool()>& work);
/// Waits for the child, and says whether its work returned true.
testing::AssertionResult child_succeeded(int child);

/// An empty folder that is removed with what it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }
  std::vector<fs::path> files() const { return {fs::directory_iterator(path_), {}}; }

 private:
  fs::path path_;
};

std::string read_file(const fs::path& path);
void write_file(const fs::path& path, std::string_view bytes);

}  // namespace test
}  // namespace foveal
