// Compiles, for NVIDIA's GPUs but without one, the kernels that other tests ran and dumped.
#include "gpu/cuda/nvrtc.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "foveal/device.hpp"
#include "foveal/error.hpp"

namespace foveal::test {
namespace {

namespace fs = std::filesystem;

constexpr int kCudaMajor = 13;
constexpr int kHopper = 90;
constexpr int kTuring = 75;

struct Job {
  fs::path path;
  int architecture;
};

/// Every kernel for Hopper, and a few of each entry point for the oldest GPU that NVRTC knows.
std::vector<Job> jobs_in(const fs::path& folder) {
  std::vector<fs::path> paths{fs::directory_iterator(folder), {}};
  std::ranges::sort(paths);
  std::vector<Job> jobs;
  std::map<std::string, int> seen;
  for (const fs::path& path : paths) {
    jobs.push_back({path, kHopper});
    const std::string name = path.filename();
    if (++seen[name.substr(0, name.rfind('_'))] <= 3) jobs.push_back({path, kTuring});
  }
  return jobs;
}

TEST(Nvrtc, CompilesEveryDumpedKernel) {
  const char* folder = std::getenv("FOVEAL_DUMP_KERNELS");
  ASSERT_NE(folder, nullptr) << "set FOVEAL_DUMP_KERNELS, here and for the other suites";
  const std::vector<Job> jobs = jobs_in(folder);
  if (jobs.empty() && devices().size() == 1) GTEST_SKIP() << "with only a CPU, no kernel is dumped";
  ASSERT_FALSE(jobs.empty()) << "run the other suites first";

  const cuda::Nvrtc compiler(kCudaMajor);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < jobs.size(); i = next++) {
      std::ostringstream text;
      text << std::ifstream(jobs[i].path).rdbuf();
      EXPECT_NO_THROW(compiler.compile(text.str(), jobs[i].architecture))
          << jobs[i].path << " for sm_" << jobs[i].architecture;
    }
  };
  std::vector<std::jthread> threads(num_threads());
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  std::cout << "Ran " << jobs.size() << " compiles\n";
}

TEST(Nvrtc, AFailureHasItsStatusByNameAndTheLog) {
  try {
    cuda::Nvrtc(kCudaMajor).compile("int x = undeclared;", kHopper);
    FAIL() << "nothing was thrown";
  } catch (const DeviceError& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "NVRTC_ERROR_COMPILATION", error.what());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "undeclared", error.what());
  }
}

}  // namespace
}  // namespace foveal::test
