#include "gpu/cuda/nvrtc.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "core/fail.hpp"
#include "gpu/embedded.hpp"

namespace foveal::cuda {
namespace {

constexpr int kOldestMajor = 12;
/// NVRTC's defaults already round division and roots correctly, and keep subnormals.
constexpr std::array<const char*, 3> kOptions{"--fmad=false", "--std=c++17", "--disable-warnings"};

std::vector<std::string>& added_folders() {
  static std::vector<std::string> folders;
  return folders;
}

std::vector<std::string> candidates(int driver_major) {
  std::vector<std::filesystem::path> folders(added_folders().begin(), added_folders().end());
  folders.emplace_back();  // the loader's own search
  for (const char* setting : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = std::getenv(setting))
      folders.push_back(std::filesystem::path(toolkit) / "lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  std::vector<std::string> paths;
  for (int major = driver_major; major >= kOldestMajor; --major) {
    for (const auto& folder : folders)
      paths.push_back(folder / fmt::format("libnvrtc.so.{}", major));
  }
  return paths;
}

}  // namespace

void add_nvrtc_folder(std::string folder) { added_folders().push_back(std::move(folder)); }

#define FOVEAL_NVRTC(name, ...)                        \
  [&](auto... arguments) {                             \
    int (*function)(decltype(arguments)...) = nullptr; \
    library_.find(function, #name);                    \
    return function(arguments...);                     \
  }(__VA_ARGS__)
#define FOVEAL_CHECK_NVRTC(name, ...) check(FOVEAL_NVRTC(name, __VA_ARGS__), #name)

Nvrtc::Nvrtc(int driver_major)
    : library_("NVRTC, CUDA's run-time compiler (pip's nvidia-cuda-nvrtc),", "FOVEAL_NVRTC_LIBRARY",
               candidates(driver_major)) {
  library_.find(error_name_, "nvrtcGetErrorString");
  FOVEAL_CHECK_NVRTC(nvrtcVersion, &major_, &minor_);
  if (major_ < kOldestMajor || major_ > driver_major) {
    fail<DeviceUnavailable>("{} is NVRTC {}.{}, but this driver needs a version from {} to {}",
                            library_.path(), major_, minor_, kOldestMajor, driver_major);
  }
  int count = 0;
  FOVEAL_CHECK_NVRTC(nvrtcGetNumSupportedArchs, &count);
  architectures_.resize(count);
  FOVEAL_CHECK_NVRTC(nvrtcGetSupportedArchs, architectures_.data());
  // NVRTC opens this by name, and some of pip's builds have no search path that finds it.
  const auto builtins =
      std::filesystem::path(library_.path())
          .replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major_, minor_));
  dlopen(builtins.c_str(), RTLD_LAZY | RTLD_LOCAL);
}

void Nvrtc::check(int status, const char* call) const {
  if (status != 0) fail<DeviceError>("{} failed: {}", call, error_name_(status));
}

std::string Nvrtc::target(int architecture) const {
  const auto newer = std::upper_bound(architectures_.begin(), architectures_.end(), architecture);
  if (newer == architectures_.begin()) {
    fail<DeviceUnavailable>(
        "NVRTC {}.{} no longer supports compute capability {}.{}; install an older one", major_,
        minor_, architecture / 10, architecture % 10);
  }
  return fmt::format("{}_{}", newer[-1] == architecture ? "sm" : "compute", newer[-1]);
}

std::string Nvrtc::identity(int architecture) const {
  return fmt::format("NVRTC {}.{} {} {}\n{}", major_, minor_, target(architecture),
                     fmt::join(kOptions, " "), gpu::embedded_file("cuda/prelude.h"));
}

std::string Nvrtc::compile(const std::string& text, int architecture) const {
  const std::string source = std::string(gpu::embedded_file("cuda/prelude.h")) + text;
  Program program = nullptr;
  const char* const* none = nullptr;
  FOVEAL_CHECK_NVRTC(nvrtcCreateProgram, &program, source.c_str(), "kernel.cu", 0, none, none);
  const auto destroy = [this](Program* done) { FOVEAL_NVRTC(nvrtcDestroyProgram, done); };
  const std::unique_ptr<Program, decltype(destroy)> owner(&program, destroy);

  const std::string chosen = target(architecture);
  const std::string target_option = "--gpu-architecture=" + chosen;
  std::vector<const char*> options(kOptions.begin(), kOptions.end());
  options.push_back(target_option.c_str());
  const int status =
      FOVEAL_NVRTC(nvrtcCompileProgram, program, static_cast<int>(options.size()), options.data());

  std::size_t size = 0;
  std::string result;
  const auto room = [&] {
    result.resize(size);
    return result.data();
  };
  if (status != 0) {
    FOVEAL_CHECK_NVRTC(nvrtcGetProgramLogSize, program, &size);
    FOVEAL_CHECK_NVRTC(nvrtcGetProgramLog, program, room());
    fail<DeviceError>("nvrtcCompileProgram failed: {}\n{}", error_name_(status), result.c_str());
  }
  if (chosen.starts_with("sm")) {
    FOVEAL_CHECK_NVRTC(nvrtcGetCUBINSize, program, &size);
    FOVEAL_CHECK_NVRTC(nvrtcGetCUBIN, program, room());
  } else {
    FOVEAL_CHECK_NVRTC(nvrtcGetPTXSize, program, &size);
    FOVEAL_CHECK_NVRTC(nvrtcGetPTX, program, room());
  }
  return result;
}

}  // namespace foveal::cuda
