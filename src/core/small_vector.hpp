#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

namespace foveal {

/// A vector whose first few elements need no allocation, which would show in the cost of a call.
/// Elements that cannot be moved must stay that few.
template <class T, std::size_t kFew>
class SmallVector {
 public:
  // With `= default`, braces would clear all the room.
  SmallVector() {}  // NOLINT(*-use-equals-default)
  SmallVector(const SmallVector&) = delete;
  SmallVector& operator=(const SmallVector&) = delete;
  ~SmallVector() { release(); }

  /// The arguments must not refer to its own elements.
  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if constexpr (std::is_move_constructible_v<T>) {
      if (end_ == limit_) [[unlikely]]
        grow(2 * size());
    }
    std::construct_at(end_, std::forward<Arguments>(arguments)...);
    return *end_++;
  }
  void reserve(std::size_t count) {
    if (count > capacity()) grow(count);
  }

  T* begin() { return begin_; }
  T* end() { return end_; }
  const T* begin() const { return begin_; }
  const T* end() const { return end_; }
  T& operator[](std::size_t i) { return begin_[i]; }
  const T& operator[](std::size_t i) const { return begin_[i]; }
  std::size_t size() const { return end_ - begin_; }
  std::size_t capacity() const { return limit_ - begin_; }
  bool empty() const { return end_ == begin_; }

 private:
  [[gnu::noinline]] void grow(std::size_t count) {
    T* first = std::allocator<T>().allocate(count);
    T* last = std::uninitialized_move(begin_, end_, first);
    release();
    begin_ = first;
    end_ = last;
    limit_ = first + count;
  }
  void release() {
    std::destroy(begin_, end_);
    if (capacity() != kFew) std::allocator<T>().deallocate(begin_, capacity());
  }

  alignas(T) std::array<std::byte, kFew * sizeof(T)> room_;
  T* begin_ = reinterpret_cast<T*>(room_.data());
  T* end_ = begin_;
  T* limit_ = begin_ + kFew;
};

}  // namespace foveal
