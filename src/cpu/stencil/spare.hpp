#pragma once

#include <atomic>
#include <memory>

namespace foveal::cpu {

/// Keeps one T from a call for the next, on whichever thread.
template <class T>
class Spare {
 public:
  Spare() = default;
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() { take(); }

  /// Null if there is none.
  std::unique_ptr<T> take() { return std::unique_ptr<T>(kept_.exchange(nullptr)); }
  void keep(std::unique_ptr<T> one) { one.reset(kept_.exchange(one.release())); }

 private:
  std::atomic<T*> kept_ = nullptr;
};

}  // namespace foveal::cpu
