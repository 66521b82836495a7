#pragma once

#include <string>

#include "gpu/shared_library.hpp"

namespace foveal::cuda {

/// Adds a folder in which NVRTC is looked for first, as pip's is. Call it before any GPU is used.
void add_nvrtc_folder(std::string folder);

/// NVIDIA's run-time compiler. It needs no GPU.
class Nvrtc {
 public:
  /// Loads the newest NVRTC whose binaries a driver of CUDA `driver_major` runs.
  explicit Nvrtc(int driver_major);

  /// Its version, the options and the prelude.
  std::string identity(int architecture) const;
  /// `architecture` is 90 for compute capability 9.0. Throws DeviceError with the compiler's log.
  std::string compile(const std::string& text, int architecture) const;

 private:
  using Program = void*;
  void check(int status, const char* call) const;
  /// Machine code if NVRTC knows the GPU, else PTX for the newest one before it.
  std::string target(int architecture) const;

  gpu::SharedLibrary library_;
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> architectures_;
  const char* (*error_name_)(int) = nullptr;
};

}  // namespace foveal::cuda
