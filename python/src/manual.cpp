#include "manual.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "core/embedded.hpp"
#include "signatures.hpp"

namespace foveal::python {
namespace {

/// From one "## " heading to the next. A page's first has its title instead.
struct Section {
  std::string_view heading;
  std::string text;
};

/// Without pictures, and with links as their words alone.
std::string for_a_terminal(std::string_view text) {
  std::string plain;
  std::size_t at = 0;
  for (std::size_t middle = 0; (middle = text.find("](", at)) != std::string_view::npos;) {
    const std::size_t open = text.rfind('[', middle);
    const bool is_picture = text[open - 1] == '!';
    plain += text.substr(at, open - at - (is_picture ? 3 : 0));
    if (!is_picture) plain += text.substr(open + 1, middle - open - 1);
    at = text.find(')', middle) + 1;
  }
  return plain += text.substr(at);
}

std::vector<Section> sections_of(std::string_view page) {
  std::vector<Section> sections;
  for (std::size_t start = 0; start < page.size();) {
    const std::size_t end = std::min(page.find("\n## ", start), page.size() - 1) + 1;
    const std::string_view text = page.substr(start, end - start);
    const std::string_view line = text.substr(0, text.find('\n'));
    sections.push_back({line.substr(line.find(' ') + 1), for_a_terminal(text)});
    start = end;
  }
  return sections;
}

/// The section whose heading lists the name, or else the last that shows a call of it.
const Section* find_entry(const std::vector<Section>& page, std::string_view name,
                          bool by_heading) {
  const std::string call = fmt::format("`{}(", name);
  const std::string listed = fmt::format(" {},", name);
  for (std::size_t i = page.size() - 1; i > 0; --i) {
    if (by_heading ? fmt::format(" {},", page[i].heading).find(listed) != std::string::npos
                   : page[i].text.find(call) != std::string::npos) {
      return &page[i];
    }
  }
  return nullptr;
}

/// The first section, and those with a title of their own that are no operator's entry.
std::string common_part(const std::vector<Section>& page,
                        const std::map<std::string_view, const Section*>& entries) {
  std::string text;
  for (const Section& section : page) {
    const auto is_it = [&](const auto& entry) { return entry.second == &section; };
    if (section.heading[0] <= 'Z' && std::ranges::none_of(entries, is_it)) text += section.text;
  }
  return text;
}

std::map<std::string_view, std::string> read_entries() {
  std::vector<std::vector<Section>> pages;
  for (const EmbeddedFile& file : manual_pages()) pages.push_back(sections_of(file.text));
  std::vector<std::map<std::string_view, const Section*>> entries(pages.size());
  std::vector<const Operator*> left = listed_operators();
  for (const bool by_heading : {true, false}) {
    for (std::size_t i = 0; i < pages.size(); ++i) {
      std::erase_if(left, [&](const Operator* op) {
        const Section* entry = find_entry(pages[i], short_name(op->name), by_heading);
        return entry && entries[i].emplace(op->name, entry).second;
      });
    }
  }
  std::map<std::string_view, std::string> texts;
  for (std::size_t i = 0; i < pages.size(); ++i) {
    const std::string common = common_part(pages[i], entries[i]);
    for (const auto& [name, entry] : entries[i])
      texts[name] = fmt::format("{}{}", entry->text, common);
  }
  return texts;
}

}  // namespace

std::string manual_entry(std::string_view name) {
  static const std::map<std::string_view, std::string> entries = read_entries();
  const auto found = entries.find(name);
  return found == entries.end() ? "" : found->second;
}

}  // namespace foveal::python
