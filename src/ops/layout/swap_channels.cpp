#include <fmt/ranges.h>

#include <algorithm>

#include "foveal/layout.hpp"
#include "ops/arguments.hpp"

namespace foveal {
namespace ops::swap_channels {
namespace {

NodeRef build(const Call& call) {
  const Images x("x", call.tensor("x"));
  const Given& order = call["order"];
  const auto is_channel = [&](double c) {
    return c >= 0 && c < x.channels() && c == static_cast<int>(c);
  };
  if (order.numbers.empty() || order.numbers.size() > 4 ||
      !std::all_of(order.numbers.begin(), order.numbers.end(), is_channel)) {
    fail("order must be 1 to 4 whole numbers from 0 to {}, got {}", x.channels() - 1,
         order.node ? describe(*order.node) : fmt::format("({})", fmt::join(order.numbers, ", ")));
  }
  std::vector<NodeRef> channels;
  channels.reserve(order.numbers.size());
  for (const double c : order.numbers) channels.push_back(channel(x.node(), static_cast<int>(c)));
  return x.restore(merge(std::move(channels), x.node()->dtype));
}

const Operator& definition() {
  static const Operator op{"swap_channels",
                           "Channel c of the result is channel order[c] of x.\n\n"
                           "Channels may be repeated or left out. With out=x it works in place.",
                           {{"x", Kind::tensor}, {"order", Kind::values}},
                           build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::swap_channels

Tensor swap_channels(const Tensor& x, const Values& order, const Tensor& out) {
  return invoke(ops::swap_channels::definition(), {x, order}, out);
}

}  // namespace foveal
