#include "foveal/layout.hpp"
#include "ops/arguments.hpp"

namespace foveal {
namespace ops::flip {
namespace {

constexpr std::array<std::string_view, 3> kDirections{"horizontal", "vertical", "both"};

NodeRef build(const Call& call) {
  const Images x("x", call.tensor("x"));
  const auto direction = call.choice<Flip>("direction");
  const std::vector<Dims>& shapes = x.node()->shapes;
  ViewOp map = identity_view(4);
  map.starts.resize(shapes.size(), Dims::filled(4, 0));
  for (const int axis : {1, 2}) {
    if (direction == (axis == 1 ? Flip::horizontal : Flip::vertical)) continue;
    map.axes[axis].step = -1;
    for (std::size_t i = 0; i < shapes.size(); ++i) map.starts[i][axis] = shapes[i][axis] - 1;
  }
  return x.restore(view(x.node(), std::move(map), shapes));
}

const Operator& definition() {
  static const Operator op{"flip",
                           "Mirrors each image. 'horizontal' exchanges left and right.",
                           {{"x", Kind::tensor}, {"direction", Kind::choice, kDirections}},
                           build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::flip

Tensor flip(const Tensor& x, Flip direction, const Tensor& out) {
  return invoke(ops::flip::definition(), {x, direction}, out);
}

}  // namespace foveal
