#include "plan/text/scanner.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/fail.hpp"

namespace foveal::text {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kLineEnds = "\r\n";
/// Of what a message repeats: a name, or each side of the mark.
constexpr std::size_t kLongestExcerpt = 48;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
bool is_letter(char c) { return c == '_' || (lower(c) >= 'a' && lower(c) <= 'z'); }
bool continues_character(char c) { return (c & 0xC0) == 0x80; }

std::size_t characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

/// Control characters would move a terminal's cursor.
std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7F'; }, ' ');
  return result;
}

std::size_t start_of_line(std::string_view text, std::size_t offset) {
  return text.substr(0, offset).find_last_of(kLineEnds) + 1;
}

/// Insertions, deletions and changes, whatever the case.
std::size_t edits(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t changed = diagonal + (lower(c) == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({changed, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(text) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  if (text_.find('\0') != std::string_view::npos)
    fail("the text has zero bytes, as UTF-16 or a binary file would; save it as UTF-8");
  take();
}

Token Scanner::take() { return std::exchange(next_, scan(at_)); }

bool Scanner::is_at(char sign) const {
  return next_.kind == Token::Kind::sign && next_.text[0] == sign;
}

bool Scanner::take_if(char sign) {
  if (!is_at(sign)) return false;
  take();
  return true;
}

bool Scanner::is_at_name_before(char sign) const {
  if (next_.kind != Token::Kind::name) return false;
  std::size_t at = at_;
  const Token second = scan(at);
  return second.kind == Token::Kind::sign && second.text[0] == sign;
}

Token Scanner::expect(Token::Kind kind, std::string_view wanted) {
  if (next_.kind != kind) fail_expecting(wanted);
  return take();
}

Token Scanner::scan(std::size_t& at) const {
  Token token;
  token.offset = at;
  const auto skip_while = [&](auto belongs) {
    while (at < text_.size() && belongs(text_[at])) ++at;
  };
  while (at < text_.size()) {
    const char c = text_[at];
    if (c == '#') {
      at = std::min(text_.find_first_of(kLineEnds, at), text_.size());
    } else if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      token.starts_line = token.starts_line || c == '\r' || c == '\n';
      ++at;
    } else if (text_.substr(at).starts_with(kNoBreakSpace)) {
      at += kNoBreakSpace.size();
    } else {
      break;
    }
  }
  // The end is marked just after the last token.
  if (at == text_.size()) return token;

  token.offset = at;
  const char first = text_[at++];
  if (first == '"' || first == '\'') {
    skip_while([&](char c) { return c != first && c != '\r' && c != '\n'; });
    if (at == text_.size() || text_[at] != first) fail_at(token.offset, "this quote is not closed");
    token.kind = Token::Kind::string;
    token.text = text_.substr(token.offset + 1, at++ - token.offset - 1);
    return token;
  }
  if (is_letter(first)) {
    token.kind = Token::Kind::name;
    skip_while([](char c) { return is_letter(c) || is_digit(c); });
  } else if (is_digit(first) || (first == '.' && at < text_.size() && is_digit(text_[at]))) {
    // Letters count too, so that "640x360" is one mistake.
    token.kind = Token::Kind::number;
    skip_while([&](char c) {
      return is_letter(c) || is_digit(c) || c == '.' ||
             ((c == '-' || c == '+') && lower(text_[at - 1]) == 'e');
    });
  } else if (std::string_view("()[],=|./+-").find(first) != std::string_view::npos) {
    token.kind = Token::Kind::sign;
  } else {
    fail_on_character(token.offset);
  }
  token.text = text_.substr(token.offset, at - token.offset);
  return token;
}

void Scanner::fail_on_character(std::size_t at) const {
  if (static_cast<unsigned char>(text_[at]) < 0x80)
    fail_at(at, fmt::format("{} has no meaning here", quoted(text_.substr(at, 1))));
  fail_at(at,
          "outside comments only ASCII is allowed; retype curly quotes and dashes as plain ones");
}

std::string Scanner::position(std::size_t offset) const {
  std::size_t line = 1;
  for (std::size_t i = 0; i < offset; ++i) {
    if (text_[i] == '\r' || (text_[i] == '\n' && (i == 0 || text_[i - 1] != '\r'))) ++line;
  }
  const std::size_t start = start_of_line(text_, offset);
  return fmt::format("line {}, column {}", line,
                     characters(text_.substr(start, offset - start)) + 1);
}

void Scanner::fail_at(std::size_t offset, std::string_view message) const {
  std::size_t start =
      std::max(start_of_line(text_, offset), offset - std::min(offset, kLongestExcerpt));
  std::size_t end =
      std::min({text_.find_first_of(kLineEnds, offset), offset + kLongestExcerpt, text_.size()});
  while (start < offset && continues_character(text_[start])) ++start;
  while (end > offset && end < text_.size() && continues_character(text_[end])) --end;
  fail("{}: {}\n  {}\n  {}^", position(offset), message,
       printable(text_.substr(start, end - start)),
       std::string(characters(text_.substr(start, offset - start)), ' '));
}

void Scanner::fail_expecting(std::string_view wanted) const {
  fail_at(next_.offset,
          fmt::format("expected {}, got {}", wanted,
                      next_.kind == Token::Kind::end ? "the end" : quoted(next_.text)));
}

std::string_view nearest(std::string_view name, std::span<const std::string_view> names) {
  name = name.substr(0, kLongestExcerpt);
  // A part of a name, as "gaussian" is, counts as nearer than its length suggests.
  const auto distance = [&](std::string_view known) {
    const bool is_part = name.size() > 2 && known.find(name) != std::string_view::npos;
    return edits(name, known) * (is_part ? 1 : 8);
  };
  return *std::ranges::min_element(names, {}, distance);
}

std::string quoted(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, kLongestExcerpt)),
                     text.size() > kLongestExcerpt ? "..." : "");
}

}  // namespace foveal::text
