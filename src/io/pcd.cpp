#include "io/pcd.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>
#include <numeric>
#include <system_error>

#include "core/fail.hpp"
#include "foveal/io.hpp"
#include "gpu/kernels/lidar/cloud.h"
#include "io/text.hpp"

namespace foveal::io {
namespace {

using Words = std::vector<std::string_view>;

/// Older Visual C++ prints infinity as 1.#INF, and NaN as 1.#QNAN or -1.#IND.
bool starts_special(std::string_view text) {
  return text.starts_with("#IN") || text.starts_with("#QNAN") || text.starts_with("#SNAN");
}

/// The lines of a text that are neither blank nor comments, as words.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
    // The first line says how all end, as binary data may follow the header's last.
    const std::size_t at = rest_.find_first_of("\r\n");
    const std::size_t after = rest_.find_first_not_of('\r', at);
    if (after != rest_.npos && rest_[after] != '\n') line_end_ = '\r';
  }

  bool next(Words& words) {
    constexpr std::string_view kSpaces = " \t\r\n";
    for (words.clear(); words.empty() && !rest_.empty(); ++number_) {
      std::string_view line = rest_.substr(0, rest_.find(line_end_));
      rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
      std::size_t comment = line.find('#');
      // Not within a number, such as 1.#INF.
      while (comment != line.npos && line.substr(0, comment).ends_with("1.") &&
             starts_special(line.substr(comment))) {
        comment = line.find('#', comment + 1);
      }
      line = line.substr(0, comment);
      for (auto at = line.find_first_not_of(kSpaces); at != line.npos;) {
        words.push_back(line.substr(at, line.find_first_of(kSpaces, at) - at));
        at = line.find_first_not_of(kSpaces, at + words.back().size());
      }
    }
    return !words.empty();
  }
  std::int64_t number() const { return number_; }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  char line_end_ = '\n';
  std::int64_t number_ = 0;
};

template <class T>
bool parse(std::string_view word, T& number) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc() && end == word.end();
}

bool parse_value(std::string_view word, double& number) {
  if (parse(word, number)) return true;
  const std::size_t mark = word.find('#');
  if (mark == word.npos || !parse(word.substr(0, mark), number)) return false;
  using Limits = std::numeric_limits<double>;
  number *= word.substr(mark).starts_with("#INF") ? Limits::infinity() : Limits::quiet_NaN();
  return true;
}

struct PcdField {
  int type;
  std::int64_t count;
  /// Of its first element in the result, or -1 for padding.
  std::int64_t column;

  std::int64_t bytes() const { return count * dialect::field_size(type); }
};

struct Header {
  std::vector<PcdField> fields;
  std::int64_t columns = 3;
  std::int64_t points = 0;
  std::string encoding;

  std::int64_t sum(auto of_field) const {
    return std::transform_reduce(fields.begin(), fields.end(), std::int64_t{0}, std::plus(),
                                 of_field);
  }
};

std::int64_t whole_number(std::string_view key, std::string_view word) {
  std::int64_t number = 0;
  if (!parse(word, number) || number < 0 || number > kMaxPointNumbers)
    fail<FileError>("{} must be a whole number from 0 to 2^30, got '{}'", key, shown(word));
  return number;
}

const std::string_view* find_in_any_case(const auto& names, std::string_view word) {
  return std::find_if(names.begin(), names.end(),
                      [&](std::string_view name) { return lowered(name) == lowered(word); });
}

int field_type(std::string_view letter, std::string_view size) {
  // In the order of lidar::FieldType.
  constexpr std::array<std::string_view, 10> kTypes{"I1", "U1", "I2", "U2", "I4",
                                                    "U4", "F4", "F8", "I8", "U8"};
  const auto* found = find_in_any_case(kTypes, std::string(letter) += size);
  if (found == kTypes.end())
    fail<FileError>("there is no TYPE {} of SIZE {}", shown(letter), shown(size));
  return static_cast<int>(found - kTypes.begin()) + 1;
}

std::map<std::string_view, Words> read_entries(Lines& lines) {
  constexpr std::array<std::string_view, 10> kKeys{"VERSION", "FIELDS", "SIZE",   "TYPE",
                                                   "COUNT",   "WIDTH",  "HEIGHT", "VIEWPOINT",
                                                   "POINTS",  "DATA"};
  std::map<std::string_view, Words> entries;
  for (Words words; !entries.contains("DATA");) {
    if (!lines.next(words)) throw FileError("its header ends before a DATA line");
    // Before version 0.5, FIELDS was COLUMNS.
    const auto* key = find_in_any_case(kKeys, words[0] == "COLUMNS" ? "FIELDS" : words[0]);
    if (key == kKeys.end() || words.size() < 2 ||
        !entries.emplace(*key, Words(words.begin() + 1, words.end())).second) {
      fail<FileError>(
          "line {} starts with '{}', but a PCD header has each of {} once, with its values",
          lines.number(), shown(words[0]), fmt::join(kKeys, ", "));
    }
  }
  return entries;
}

Header read_header(Lines& lines) {
  std::map<std::string_view, Words> entries = read_entries(lines);
  const Words& names = entries["FIELDS"];
  entries.try_emplace("COUNT", names.size(), "1");
  entries.try_emplace("HEIGHT", 1, "1");
  Header header;
  header.encoding = lowered(entries["DATA"][0]);
  // Text is read alike whatever they are.
  if (header.encoding == "ascii") {
    entries.try_emplace("SIZE", names.size(), "4");
    entries.try_emplace("TYPE", names.size(), "F");
  }
  for (const std::string_view key : {"SIZE", "TYPE", "COUNT"}) {
    if (entries[key].size() != names.size())
      fail<FileError>("it has {} FIELDS, but {} values of {}", names.size(), entries[key].size(),
                      key);
  }
  std::array<int, 3> axes{};
  for (std::size_t k = 0; k < names.size(); ++k) {
    PcdField field{field_type(entries["TYPE"][k], entries["SIZE"][k]),
                   whole_number("COUNT", entries["COUNT"][k]), -1};
    if (const auto axis = std::string_view("xyz").find(lowered(names[k]));
        names[k].size() == 1 && axis != std::string_view::npos) {
      field.column = static_cast<std::int64_t>(axis);
      axes[axis] += field.count == 1 ? 1 : 2;
    } else if (names[k] != "_") {
      field.column = std::exchange(header.columns, header.columns + field.count);
    }
    if (field.count > 0) header.fields.push_back(field);
  }
  if (axes != std::array{1, 1, 1}) throw FileError("its FIELDS must have one each of x, y and z");

  const auto number = [&](std::string_view key) { return whole_number(key, entries[key][0]); };
  const bool sized = entries.contains("WIDTH");
  if (!sized && !entries.contains("POINTS")) throw FileError("it has neither WIDTH nor POINTS");
  header.points = sized ? number("WIDTH") * number("HEIGHT") : number("POINTS");
  if (entries.contains("POINTS") && number("POINTS") != header.points) {
    fail<FileError>("POINTS is {}, but WIDTH times HEIGHT is {}", number("POINTS"), header.points);
  }
  const std::int64_t numbers = header.sum([](const PcdField& field) { return field.count; });
  if (std::max<std::int64_t>(header.points, 1) > kMaxPointNumbers / numbers)
    throw FileError("it has more than 2^30 numbers");
  return header;
}

void read_text(const Header& header, Lines& lines, const MakeRows& make_rows) {
  const std::int64_t numbers = header.sum([](const PcdField& field) { return field.count; });
  const auto too_few = [&] {
    fail<FileError>("it ends before all of its {} points", header.points);
  };
  if (header.points * numbers > std::ssize(lines.rest())) too_few();
  float* row = make_rows(header.points, header.columns);
  Words words;
  for (std::int64_t i = 0; i < header.points; ++i, row += header.columns) {
    if (!lines.next(words)) too_few();
    if (std::ssize(words) != numbers) {
      fail<FileError>("line {} must have {} numbers with spaces between them, got {}",
                      lines.number(), numbers, words.size());
    }
    auto word = words.begin();
    for (const PcdField& field : header.fields) {
      for (std::int64_t k = 0; k < field.count; ++k, ++word) {
        double number = 0;
        if (!parse_value(*word, number)) {
          fail<FileError>("line {} has '{}' where a number such as -1.25 belongs", lines.number(),
                          shown(*word));
        }
        if (field.column >= 0) row[field.column + k] = static_cast<float>(number);
      }
    }
  }
  if (lines.next(words))
    fail<FileError>("line {} comes after all of its {} points", lines.number(), header.points);
}

/// `data` has one record after another or, if `by_field`, all points' values of one field.
void read_records(const Header& header, std::string_view data, bool by_field,
                  const MakeRows& make_rows) {
  const std::int64_t record = header.sum([](const PcdField& field) { return field.bytes(); });
  if (std::ssize(data) < record * header.points) {
    fail<FileError>("its {} points need {} bytes, but it has {}", header.points,
                    record * header.points, data.size());
  }
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(data.data());
  float* to = make_rows(header.points, header.columns);
  std::int64_t start = 0;
  for (const PcdField& field : header.fields) {
    const std::int64_t step = by_field ? field.bytes() : record;
    const int size = dialect::field_size(field.type);
    for (std::int64_t i = 0; i < header.points && field.column >= 0; ++i) {
      for (std::int64_t k = 0; k < field.count; ++k) {
        to[i * header.columns + field.column + k] =
            dialect::load_field(bytes + start + i * step + k * size, 1, field.type);
      }
    }
    start += field.bytes() * (by_field ? header.points : 1);
  }
}

/// LZF: a byte under 32 starts that many literal bytes and one more, and any other a repeat.
std::string expand(std::string_view packed, std::size_t size) {
  const auto require = [](bool sound) {
    if (!sound) throw FileError("its compressed data is damaged");
  };
  std::string bytes;
  std::size_t at = 0;
  const auto next = [&]() -> std::size_t {
    require(at < packed.size());
    return static_cast<std::uint8_t>(packed[at++]);
  };
  while (at < packed.size()) {
    const std::size_t control = next();
    if (control < 32) {
      for (std::size_t i = 0; i <= control; ++i) bytes += static_cast<char>(next());
    } else {
      const std::size_t length = (control >> 5) + (control >> 5 == 7 ? next() : 0) + 2;
      const std::size_t back = ((control & 31) << 8 | next()) + 1;
      require(back <= bytes.size());
      for (std::size_t i = 0; i < length; ++i) bytes += bytes[bytes.size() - back];
    }
    require(bytes.size() <= size);
  }
  require(bytes.size() == size);
  return bytes;
}

void read_compressed(Header header, std::string_view data, const MakeRows& make_rows) {
  if (header.points == 0) return read_records(header, {}, true, make_rows);
  std::array<std::uint32_t, 2> sizes{};
  if (data.size() >= sizeof(sizes)) std::memcpy(sizes.data(), data.data(), sizeof(sizes));
  if (data.size() < sizeof(sizes) + sizes[0]) throw FileError("it ends within its compressed data");
  const auto needed = [&] {
    return header.points * header.sum([](const PcdField& field) { return field.bytes(); });
  };
  // Writers differ on whether padding is stored.
  if (sizes[1] != needed())
    std::erase_if(header.fields, [](const PcdField& field) { return field.column < 0; });
  if (sizes[1] != needed())
    fail<FileError>("its {} points need {} bytes, but it expands to {}", header.points, needed(),
                    sizes[1]);
  read_records(header, expand(data.substr(sizeof(sizes), sizes[0]), sizes[1]), true, make_rows);
}

}  // namespace

void parse_pcd(std::string_view bytes, const MakeRows& make_rows) {
  Lines lines(bytes);
  const Header header = read_header(lines);
  if (header.encoding == "ascii") return read_text(header, lines, make_rows);
  if (header.encoding == "binary") return read_records(header, lines.rest(), false, make_rows);
  if (header.encoding == "binary_compressed")
    return read_compressed(header, lines.rest(), make_rows);
  fail<FileError>("DATA must be ascii, binary or binary_compressed, got '{}'",
                  shown(header.encoding));
}

}  // namespace foveal::io
