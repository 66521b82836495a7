// The words, numbers and signs of pipeline text, and messages that point at them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace foveal::text {

struct Token {
  enum class Kind : std::uint8_t { end, name, number, string, sign };
  Kind kind = Kind::end;
  /// A string's is without its quotes.
  std::string_view text;
  std::size_t offset = 0;
  bool starts_line = false;
};

class Scanner {
 public:
  explicit Scanner(std::string_view text);

  const Token& peek() const { return next_; }
  Token take();
  /// Takes the next token if it is that sign.
  bool take_if(char sign);
  bool is_at(char sign) const;
  /// Whether the next two tokens are a name and that sign.
  bool is_at_name_before(char sign) const;
  /// Takes a token of that kind, or fails saying that `wanted` was expected.
  Token expect(Token::Kind kind, std::string_view wanted);

  /// Such as "line 2, column 7".
  std::string position(std::size_t offset) const;
  /// Throws InvalidArgument with the position, the message, and the line with a mark under it.
  [[noreturn]] void fail_at(std::size_t offset, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  Token scan(std::size_t& at) const;
  [[noreturn]] void fail_on_character(std::size_t at) const;

  std::string_view text_;
  std::size_t at_ = 0;
  Token next_;
};

/// The one that takes the fewest edits to reach.
std::string_view nearest(std::string_view name, std::span<const std::string_view> names);
/// In quotes, and cut if it is long.
std::string quoted(std::string_view text);

}  // namespace foveal::text
