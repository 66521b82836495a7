#include "ops/elementwise/operands.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace foveal::ops {
namespace {

/// The smallest type that holds both. float32 stands in for NumPy's float64.
DType promote(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  if (is_float(a) || is_float(b)) return size_of(a) == 1 ? b : size_of(b) == 1 ? a : DType::float32;
  const double low = std::min(range_of(a).low, range_of(b).low);
  const double high = std::max(range_of(a).high, range_of(b).high);
  for (const DType type : {DType::uint16, DType::int16}) {
    if (range_of(type).low <= low && high <= range_of(type).high) return type;
  }
  return DType::int32;
}

/// A number takes the precision of the 16-bit floats beside it, but never becomes infinite.
double with_precision(double number, DType type) {
  if (size_of(type) != 2 || !is_float(type) || !std::isnormal(number)) return number;
  const bool half = type == DType::float16;
  const int exponent = std::max(std::ilogb(number), half ? -14 : -126);
  const double unit = std::ldexp(1.0, exponent - (half ? 10 : 7));
  return half && std::abs(number) > 65504 ? number : std::nearbyint(number / unit) * unit;
}

}  // namespace

Parameter dtype_parameter() { return Parameter{"dtype", Kind::choice, kDTypeNames}.optional({}); }

Operands::Operands(const Call& call, Names names, std::string_view mask)
    : call_(call), names_(names) {
  std::vector<std::string_view> all = names_;
  if (!mask.empty()) all.insert(all.begin(), mask);
  for (const std::string_view name : all) {
    if (!call[name]) fail("{} must be a tensor or a number, got none", name);
    const NodeRef& tensor = call[name].node;
    if (!tensor || tensor->dtype == DType::boolean) continue;
    require_type(fmt::format("the type of {}", name), tensor->dtype, kNumberTypes);
  }
  find_type();
  find_shape(all);
}

void Operands::find_type() {
  for (const std::string_view name : names_) {
    if (call_[name].node) type_ = promote(type_, call_[name].node->dtype);
  }
  // Numbers change the kind of type, but never its size.
  for (const std::string_view name : names_) {
    if (call_[name].node || is_float(type_)) continue;
    if (!call_[name].integers) type_ = DType::float32;
    if (type_ == DType::boolean) type_ = DType::int32;
  }
}

void Operands::find_shape(const std::vector<std::string_view>& names) {
  std::vector<NodeRef> tensors;
  std::vector<std::string> descriptions;
  int rank = 0;
  std::size_t count = 1;
  like_.bare = true;
  for (const std::string_view name : names) {
    const NodeRef& tensor = call_[name].node;
    if (!tensor) continue;
    tensors.push_back(tensor);
    rank = std::max(rank, tensor->rank());
    count = std::max(count, tensor->shapes.size());
    like_.list = like_.list || tensor->list;
    like_.bare = like_.bare && (tensor->bare || !tensor->list);
  }
  if (tensors.empty()) fail("needs at least one tensor");
  like_.bare = like_.bare && like_.list;
  like_.dtype = type_;
  like_.shapes.assign(count, Dims::filled(rank, 1));
  for (NodeRef& tensor : tensors) {
    tensor = aligned(tensor);
    for (std::size_t i = 0; i < count; ++i) {
      const Dims& shape = tensor->shapes[i % tensor->shapes.size()];
      for (int axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] != 1) like_.shapes[i][rank - shape.size() + axis] = shape[axis];
      }
    }
  }
  like_.bare = like_.bare && like_.longest(rank - 1) == 1;
  const auto fits = [&](const NodeRef& tensor) { return broadcast(tensor, like_) != nullptr; };
  if ((!like_.list || rank == 4) && std::all_of(tensors.begin(), tensors.end(), fits)) return;
  for (const std::string_view name : names) {
    const NodeRef& tensor = call_[name].node;
    if (tensor) descriptions.push_back(fmt::format("{} is {}", name, describe(*tensor)));
  }
  fail(
      "shapes must broadcast: counting from the last axis, lengths must be equal or 1, but {}; to "
      "use one value for all channels, add a last axis of length 1",
      fmt::join(descriptions, " and "));
}

/// The graph gives a list of (H, W) images a channel axis, so a tensor beside them needs it too.
NodeRef Operands::aligned(const NodeRef& tensor) const {
  if (!like_.bare || tensor->rank() == 0 || tensor->rank() > 2) return tensor;
  Dims shape = tensor->shape();
  shape.push_back(1);
  return view(tensor, identity_view(tensor->rank()), {shape});
}

DType Operands::dtype_or(DType fallback) const {
  if (!call_["dtype"]) return fallback;
  const auto dtype = call_.choice<DType>("dtype");
  require_type("dtype", dtype, kNumberTypes);
  return dtype;
}

double Operands::bound(std::string_view name) const {
  const Given& given = call_[name];
  const ValueRange range = given.node ? range_of(given.node->dtype) : ValueRange{0, 0};
  double largest = std::max(-range.low, range.high);
  for (const double number : given.numbers) largest = std::max(largest, std::abs(number));
  return largest;
}

NodeRef Operands::node(std::string_view name, DType wide) const {
  const Given& given = call_[name];
  if (given.node) return broadcast(aligned(given.node), like_);
  std::vector<double> numbers = given.numbers;
  for (double& number : numbers) {
    const ValueRange range = range_of(DType::int32);
    if (wide == DType::int32 && (number < range.low || number > range.high))
      fail("{} must fit int32, got {}; pass it as a float", name, number);
    number = with_precision(number, type_);
  }
  NodeRef result = numbers.size() <= 4 ? broadcast(constant(numbers, wide), like_) : nullptr;
  if (result) return result;
  fail(
      "{0} must be one number, or one for each of up to 4 channels in the last axis, but it has "
      "{1} numbers for {2}; for other axes, pass a tensor that broadcasts",
      name, numbers.size(), describe(like_));
}

NodeRef Operands::parameter(std::string_view name, double fallback) const {
  return broadcast(values(call_, name, like_, fallback), like_);
}

NodeRef Operands::apply(const Formula& formula, DType dtype,
                        const std::vector<NodeRef>& parameters) const {
  std::vector<NodeRef> inputs;
  inputs.reserve(formula.inputs.size());
  for (const std::string_view name : names_)
    inputs.push_back(node(name, formula.inputs[inputs.size()]));
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return foveal::apply(formula, inputs, dtype)[0];
}

}  // namespace foveal::ops
