#include "ops/features/common.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "plan/regions.hpp"

namespace foveal::ops::features {
namespace {

/// Keeps those axes of `node` that are `kept`.
NodeRef keep_axes(const NodeRef& node, const std::array<bool, 4>& kept) {
  ViewOp map = identity_view(4);
  Dims shape;
  for (int axis = 0; axis < 4; ++axis) {
    map.axes[axis].follows = kept[axis] ? shape.size() : -1;
    if (kept[axis]) shape.push_back(node->shape()[axis]);
  }
  return view(node, std::move(map), {shape});
}

}  // namespace

Images checked_images(const Call& call, std::string_view name, std::span<const DType> types) {
  const NodeRef& given = call.tensor(name);
  Images images(name, given);
  require_type(fmt::format("the type of {}", name), given->dtype, types);
  for (const Dims& shape : images.node()->shapes) {
    if (std::min(shape[1], shape[2]) < 1 || std::max(shape[1], shape[2]) > kMaxImageSide) {
      fail("each side of {} must be 1 to {}, got {}x{}", name, kMaxImageSide, shape[2], shape[1]);
    }
  }
  return images;
}

Images gray_images(const Call& call, std::string_view name) {
  Images images = checked_images(call, name, std::array{DType::uint8});
  if (images.channels() != 1) {
    fail("{} must have one channel, got {}; convert it to gray with convert_color", name,
         describe(*call.tensor(name)));
  }
  return images;
}

void require_same_shape(const Call& call, std::string_view a, std::string_view b) {
  const Node& first = *call.tensor(a);
  const Node& second = *call.tensor(b);
  if (first.shapes != second.shapes || first.list != second.list) {
    fail("{} and {} must have the same shape, got {} and {}", a, b, describe(first),
         describe(second));
  }
}

int integer_in(const Call& call, std::string_view name, int least, int most) {
  const std::int64_t value = call.integer(name);
  if (value < least || value > most) fail("{} must be {} to {}, got {}", name, least, most, value);
  return static_cast<int>(value);
}

int odd_in(const Call& call, std::string_view name, int least, int most) {
  const int value = integer_in(call, name, least, most);
  if (value % 2 == 0) fail("{} must be odd, got {}", name, value);
  return value;
}

double number_in(const Call& call, std::string_view name, double least, double most) {
  const std::vector<double>& numbers = call[name].numbers;
  if (numbers.size() != 1) fail("{} must be one number", name);
  if (!(numbers[0] >= least && numbers[0] <= most)) {
    fail("{} must be {} to {}, got {}", name, least, most, numbers[0]);
  }
  return numbers[0];
}

NodeRef per_image(const Call& call, std::string_view name, std::int64_t batch) {
  const Given& given = call[name];
  const Node like{InputOp{}, {}, DType::float32, {{batch}}};
  if (given.node ? !broadcast(given.node, like) : given.numbers.size() != 1) {
    fail("{} must be one number, or a tensor with one for each of {} images, got shape {}", name,
         batch, given.shape());
  }
  const NodeRef numbers = values(call, name, like, 0);
  ViewOp map = identity_view(numbers->rank());
  if (numbers->shape().product() == 1) map.axes[0].follows = -1;
  return view(numbers, std::move(map), {{batch, 1, 1, 1}});
}

Extent size_in(const Call& call, std::string_view name, int least, int most, Extent fallback) {
  const Given& given = call[name];
  if (!given) return fallback;
  const auto fits = [&](double n) { return n >= least && n <= most && n == std::floor(n); };
  if (given.node || given.numbers.size() > 2 || !std::ranges::all_of(given.numbers, fits)) {
    fail("{} must be one whole number or (width, height), from {} to {}, got {}", name, least, most,
         given.node ? describe(*given.node) : fmt::format("{}", fmt::join(given.numbers, ", ")));
  }
  return {static_cast<int>(given.numbers.front()), static_cast<int>(given.numbers.back())};
}

PatternResult image_result(const Node& like, DType dtype) {
  PatternResult result{dtype, like.shapes, like.list};
  for (Dims& shape : result.shapes) shape[3] = 1;
  return result;
}

PatternResult plane_result(const Node& like) {
  PatternResult result = image_result(like, DType::int32);
  for (Dims& shape : result.shapes) {
    const int words = dialect::plane_words(static_cast<int>(shape[2]));
    if (words * shape[1] > kMaxPlaneWords) {
      fail("an image has at most 2^30 pixels, with its width rounded up to 64, got {}x{}", shape[2],
           shape[1]);
    }
    shape[2] = words;
  }
  return result;
}

PatternResult parents_result(PatternResult plane) {
  for (Dims& shape : plane.shapes) shape = {shape[0], 16, shape[1] * shape[2], 1};
  return plane;
}

PatternResult rows_result(const Node& like, DType dtype, std::int64_t rows, int channels) {
  return {dtype, {{like.shape()[0], 1, rows, channels}}};
}

NodeRef restore_rows(const NodeRef& rows, const Node& given) {
  return keep_axes(rows, {given.rank() == 4, false, true, rows->shape()[3] != 1});
}

NodeRef restore_number(const NodeRef& number, const Node& given) {
  return keep_axes(number, {given.rank() == 4, false, false, false});
}

NodeRef as_rows(const NodeRef& node, Batch batch) {
  const std::int64_t length = node->shape().product() / std::max<std::int64_t>(batch.size, 1);
  return reshape(node, batch.with({length}), node->dtype);
}

NodeRef shifted(const NodeRef& images, int x, int y, const Node& like) {
  ViewOp map = identity_view(4);
  map.starts = {{0, y, x, 0}};
  return view(images, std::move(map), like.shapes);
}

std::vector<NodeRef> apply_operator(std::string_view name, std::initializer_list<Named> arguments) {
  static const std::vector<const Operator*> operators = listed_operators();
  const Operator& op = **std::ranges::find(operators, name, &Operator::name);
  std::vector<Given> all;
  for (const Parameter& parameter : op.parameters) {
    const auto* own = std::ranges::find(arguments, parameter.name, &Named::name);
    all.push_back(own != arguments.end() ? own->given : Given{});
    if (!all.back() && parameter.fallback) all.back().numbers = {*parameter.fallback};
  }
  return op.results(all);
}

}  // namespace foveal::ops::features
