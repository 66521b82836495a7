#include "gpu/fixed_tables.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace foveal::gpu {
namespace {

struct FixedTables {
  std::mutex mutex;
  /// By name. None is ever removed, since kernels point to them.
  std::map<std::string, std::string> texts;
};

FixedTables& fixed_tables() {
  static auto& tables = *new FixedTables;
  return tables;
}

}  // namespace

std::string declare_fixed_table(std::string_view name, std::span<const int> entries) {
  const bool bytes = *std::max_element(entries.begin(), entries.end()) < 256;
  std::string known = fmt::format("table_of_{}_", name);
  FixedTables& tables = fixed_tables();
  const std::lock_guard lock(tables.mutex);
  tables.texts.emplace(known, fmt::format("#ifdef __CUDACC__\nFIXED_TABLE({}, {}, {})\n#endif\n",
                                          known, bytes ? "u8" : "u16", fmt::join(entries, ",")));
  return known;
}

void add_fixed_tables(KernelSource& source) {
  FixedTables& tables = fixed_tables();
  const std::lock_guard lock(tables.mutex);
  std::string list;
  for (const auto& table : tables.texts) {
    const auto uses = [&](const std::string* text) {
      return text->find(table.first) != std::string::npos;
    };
    if (std::none_of(source.formulas.begin(), source.formulas.end(), uses)) continue;
    source.formulas.insert(source.formulas.begin(), &table.second);
    list += fmt::format(" DO({})", table.first);
  }
  if (!list.empty()) source.options += fmt::format("#define EACH_FIXED_TABLE(DO){}\n", list);
}

}  // namespace foveal::gpu
