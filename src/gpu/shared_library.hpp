#pragma once

#include <string>
#include <vector>

namespace foveal::gpu {

/// A driver's library, loaded at run time and never unloaded.
class SharedLibrary {
 public:
  /// Loads the file that the environment variable `setting` names or, if it is unset, the first of
  /// `candidates` that loads. Throws DeviceUnavailable, listing what it tried.
  SharedLibrary(const std::string& what, const char* setting, std::vector<std::string> candidates);

  /// Where it was found.
  const std::string& path() const { return path_; }

  /// Null if the library is too old to have it.
  template <class Pointer>
  void find_optional(Pointer& pointer, const char* name) const {
    pointer = reinterpret_cast<Pointer>(symbol(name, false));
  }
  template <class Pointer>
  void find(Pointer& pointer, const char* name) const {
    pointer = reinterpret_cast<Pointer>(symbol(name, true));
  }

  /// Whether this process is a fork of the one that loaded it. Drivers do not survive that.
  bool inherited() const;
  /// Throws DeviceUnavailable if inherited().
  void check_own_process() const;

 private:
  void* symbol(const char* name, bool required) const;

  std::string what_;
  std::string path_;
  void* handle_ = nullptr;
  int forks_;
};

}  // namespace foveal::gpu
