#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <vector>

namespace foveal {

/// A vector whose first few elements need no allocation, which would show in the cost of a call.
template <class T, std::size_t kFew>
class SmallVector {
 public:
  SmallVector() { items_.reserve(kFew); }
  std::pmr::vector<T>& operator*() { return items_; }
  std::pmr::vector<T>* operator->() { return &items_; }

 private:
  alignas(T) std::array<std::byte, kFew * sizeof(T)> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<T> items_{&memory_};
};

}  // namespace foveal
