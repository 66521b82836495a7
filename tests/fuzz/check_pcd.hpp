// What must hold of the PCD parser for any bytes. The fuzzer and the test suite share it.
#pragma once

#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "foveal/error.hpp"
#include "io/pcd.hpp"

namespace foveal::test {

/// Whether the bytes are a cloud. Throws if the parser misbehaves.
inline bool check_pcd(std::string_view bytes) {
  const auto parse = [&](float filler) -> std::optional<std::vector<float>> {
    std::vector<float> numbers;
    try {
      io::parse_pcd(bytes, [&](std::int64_t rows, std::int64_t columns) {
        // Three bytes of LZF make 264 at most.
        if (columns < 3 || rows * columns > 88 * std::ssize(bytes)) {
          throw std::logic_error("it asks for room that the file cannot fill");
        }
        numbers.assign(rows * columns, filler);
        return numbers.data();
      });
    } catch (const FileError& error) {
      for (const char c : std::string_view(error.what())) {
        if (c < ' ' || c > '~') throw std::logic_error("its message is not fit to print");
      }
      return {};
    }
    return numbers;
  };
  const std::optional<std::vector<float>> first = parse(1);
  if (!first || first->empty()) return first.has_value();
  if (std::memcmp(first->data(), parse(2).value().data(), first->size() * sizeof(float)) != 0) {
    throw std::logic_error("it leaves numbers unwritten");
  }
  return true;
}

}  // namespace foveal::test
