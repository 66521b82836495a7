// The Point Cloud Library's files. It needs no other part of foveal, so it is quick to fuzz.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace foveal::io {

/// Gives room for the points, packed.
using MakeRows = std::function<float*(std::int64_t rows, std::int64_t columns)>;

/// Calls `make_rows` once, and fills them. A FileError gives only the cause.
void parse_pcd(std::string_view bytes, const MakeRows& make_rows);

}  // namespace foveal::io
