#include <algorithm>
#include <cstdlib>

#include "gpu/cuda/driver.hpp"
#include "gpu/opencl/driver.hpp"
#include "support.hpp"

namespace foveal::test {
namespace {

TEST(Devices, OpenclIsPresentUnderCi) {
  if (std::getenv("CI") == nullptr) GTEST_SKIP() << "CI is not set";
  EXPECT_TRUE(has_device(DeviceKind::opencl)) << "install PoCL, or no GPU kernel gets tested";
}

TEST(Devices, TheCpuIsFirstAndTheFastestIsListed) {
  const std::vector<Device> all = devices();
  EXPECT_EQ(all.front().name(), "cpu");
  EXPECT_EQ(std::ranges::count(all, fastest_device()), 1);
}

TEST(Devices, ABackendIsEitherFoundOrExplained) {
  const std::vector<MissingBackend> missing = missing_backends();
  EXPECT_EQ(missing.size() + has_device(DeviceKind::cuda) + has_device(DeviceKind::opencl), 2U);
  for (const MissingBackend& backend : missing) {
    EXPECT_FALSE(backend.reason.empty());
    EXPECT_TRUE(throws<DeviceUnavailable>(backend.reason, [&] { Device{backend.name}.index(); }));
  }
}

TEST(Devices, BadNamesAreRefused) {
  for (const char* name : {"", "gpu", "cuda:", "cuda:x", "opencl:0x"}) {
    EXPECT_TRUE(throws("a device is 'cpu'", [&] { Device{name}.index(); })) << name;
  }
  EXPECT_TRUE(throws<DeviceUnavailable>("cuda:99", [] { Device{"cuda:99"}.index(); }));
}

TEST_P(OnDevice, IsFoundByItsName) {
  EXPECT_EQ(Device(device().name()), device());
  EXPECT_EQ(Device(device().kind(), device().index()), device());
  EXPECT_FALSE(device().description().empty());
}

TEST(StatusNames, Opencl) {
  EXPECT_TRUE(throws<DeviceError>("clFinish failed: CL_INVALID_COMMAND_QUEUE",
                                  [] { opencl::check(CL_INVALID_COMMAND_QUEUE, "clFinish"); }));
  EXPECT_TRUE(throws<OutOfMemory>("CL_OUT_OF_HOST_MEMORY",
                                  [] { opencl::check(CL_OUT_OF_HOST_MEMORY, "clFinish"); }));
  EXPECT_EQ(opencl::status_name(-12345), "status -12345");
}

TEST(StatusNames, Cuda) {
  if (!has_device(DeviceKind::cuda)) GTEST_SKIP() << "the names come from NVIDIA's driver";
  EXPECT_TRUE(throws<DeviceError>("cuMemFree failed: CUDA_ERROR_INVALID_VALUE",
                                  [] { cuda::check(1, "cuMemFree"); }));
  EXPECT_TRUE(
      throws<OutOfMemory>("CUDA_ERROR_OUT_OF_MEMORY", [] { cuda::check(2, "cuMemAlloc"); }));
  EXPECT_TRUE(throws<DeviceError>("unknown CUDA status", [] { cuda::check(12345, "cuInit"); }));
}

TEST(Fork, TheCpusThreadsWorkInTheChild) {
  const int threads = num_threads();
  set_num_threads(4);
  const Tensor image = noise({1080, 1920, 3});
  const Tensor expected = invert(image);
  const int child = start_child([&] {
    const auto works = [&] { return static_cast<bool>(same_bits(invert(image), expected)); };
    return works() && child_succeeded(start_child(works));
  });
  EXPECT_TRUE(same_bits(invert(image), expected));
  EXPECT_TRUE(child_succeeded(child));
  set_num_threads(threads);
}

TEST_P(OnDevice, AForkedChildKeepsTheCpuAndLosesTheGpu) {
  const Tensor host = noise({48, 64, 3});
  Tensor image = host.to(device());
  const Tensor expected = invert(image).to(Device());
  EXPECT_TRUE(child_succeeded(start_child([&] {
    const bool refused =
        device() == Device() || (throws<DeviceUnavailable>("forked", [&] { invert(image); }) &&
                                 throws<DeviceUnavailable>("forked", [&] { host.to(device()); }));
    image = {};
    synchronize();
    return refused && same_bits(invert(host), expected);
  })));
  EXPECT_TRUE(same_bits(invert(image), expected));
}

}  // namespace
}  // namespace foveal::test
