#include "support.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

namespace foveal::test {

INSTANTIATE_TEST_SUITE_P(Every, OnDevice, testing::ValuesIn(devices()), [](const auto& each) {
  std::string name = each.param.name();
  std::erase(name, ':');
  return name;
});

bool has_device(DeviceKind kind) {
  return std::ranges::any_of(devices(), [&](Device device) { return device.kind() == kind; });
}

Tensor noise(const Dims& shape, unsigned seed, DType dtype) {
  std::mt19937 random(seed);
  Bytes bytes(shape.product() * size_of(dtype));
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random());
  return tensor_of(shape, bytes, dtype);
}

Tensor filled(const Dims& shape, std::uint8_t value) {
  return tensor_of(shape, Bytes(shape.product(), value));
}

testing::AssertionResult same_bits(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape() || a.dtype() != b.dtype()) {
    return testing::AssertionFailure() << to_string(a.dtype()) << to_string(a.shape()) << " is not "
                                       << to_string(b.dtype()) << to_string(b.shape());
  }
  const Bytes left = elements(a);
  const Bytes right = elements(b);
  if (left == right) return testing::AssertionSuccess();
  const auto [mine, theirs] = std::ranges::mismatch(left, right);
  return testing::AssertionFailure()
         << "byte " << mine - left.begin() << " is " << +*mine << ", not " << +*theirs;
}

testing::AssertionResult contains(std::string_view text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != std::string_view::npos)
         << "looked for '" << part << "' in: " << text;
}

Tensor prepare_with_means(const Tensor& frames, const Values& means) {
  const Tensor rgb = convert_color(frames, Color::nv12, Color::rgb, {.matrix = Matrix::bt709});
  const Tensor small = resize(rgb, {.width = 32, .height = 24});
  return to_planar(normalize(small, {.mean = means, .std = {58, 57, 57}, .dtype = DType::float16}));
}

Tensor prepare_frames(const Tensor& frames) { return prepare_with_means(frames, {124, 116, 104}); }

Tensor resize_twice(const Tensor& image) {
  return resize(resize(image, {.width = 50, .height = 40}), {.width = 32, .height = 24});
}

Tensor invert(const Tensor& x, const Tensor& out) {
  return convert(x, DType::uint8, {.scale = -1, .shift = 255}, out);
}

int start_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(120);
  try {
    _exit(work() ? 0 : 1);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    _exit(2);
  }
}

testing::AssertionResult child_succeeded(int child) {
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  return testing::AssertionResult(status == 0) << "the child's wait status is " << status;
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "foveal-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

}  // namespace foveal::test
