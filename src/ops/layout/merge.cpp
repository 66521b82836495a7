#include <algorithm>

#include "foveal/layout.hpp"
#include "ops/arguments.hpp"

namespace foveal {
namespace ops::merge_channels {
namespace {

constexpr std::array<std::string_view, 4> kParts{"channels", "channels[1]", "channels[2]",
                                                 "channels[3]"};

NodeRef build(const Call& call) {
  const NodeRef& given = call.tensor(kParts[0]);
  const Images first(kParts[0], given);
  std::vector<NodeRef> channels;
  for (const std::string_view name : kParts) {
    if (!call[name]) continue;
    const Images part(name, call.tensor(name));
    for (int c = 0; c < part.channels(); ++c) channels.push_back(channel(part.node(), c));
    const Node& plane = *channels.back();
    if (plane.shapes != channels[0]->shapes || plane.dtype != given->dtype ||
        plane.list != given->list) {
      fail("the images must have one size and type, but the first is {} and {} is {}",
           describe(*given), name, describe(*call.tensor(name)));
    }
  }
  if (channels.size() > 4) fail("an image has at most 4 channels, got {} in all", channels.size());
  return first.restore(merge(std::move(channels), given->dtype));
}

const Operator& definition() {
  static const Operator op{
      "merge",
      "Joins the channels of a tuple or list of images into one image of up to 4 channels.\n\n"
      "The parts have one size and type. They may be batches, or lists of images.",
      {{kParts[0], Kind::planes},
       {kParts[1], Kind::chroma},
       {kParts[2], Kind::chroma},
       {kParts[3], Kind::chroma}},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::merge_channels

Tensor merge(const std::vector<Tensor>& channels, const Tensor& out) {
  std::array<Argument, 4> parts;
  if (channels.empty() || channels.size() > parts.size()) {
    fail("merge: channels must hold 1 to 4 images, got {}", channels.size());
  }
  std::copy(channels.begin(), channels.end(), parts.begin());
  return invoke(ops::merge_channels::definition(), parts, out);
}

}  // namespace foveal
