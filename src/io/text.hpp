#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace foveal::io {

/// In ASCII's small letters.
inline std::string lowered(std::string_view word) {
  std::string text(word);
  for (char& c : text) c = static_cast<char>(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
  return text;
}

/// Short and safe to print, whatever the file holds.
inline std::string shown(std::string_view word) {
  std::string text(word.substr(0, 40));
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

}  // namespace foveal::io
