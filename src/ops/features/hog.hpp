// What hog_descriptors and hog_detect share.
#pragma once

#include "ops/features/common.hpp"
#include "plan/votes.hpp"

namespace foveal::ops::features {

/// Those of HogOptions.
std::vector<Parameter> hog_parameters();
std::vector<Argument> hog_arguments(const HogOptions& options);

/// A call's HogOptions, checked.
class Hog {
 public:
  explicit Hog(const Call& call);

  /// The parameter `x`. Each image, with its padding, must hold a window.
  Images images(const Call& call) const;
  /// How many windows an image of this size has, across and down.
  Extent windows_in(std::int64_t width, std::int64_t height) const;
  std::int64_t length() const {
    return std::int64_t{windows.length} * windows.blocks_across * windows.blocks_down;
  }
  /// The result of Votes.
  NodeRef blocks(const NodeRef& images, bool planar) const;

  Extent window;
  Extent stride;
  Extent padding;
  dialect::WindowParameters windows{};

 private:
  Votes votes_;
  bool signed_;
  bool gamma_;
};

}  // namespace foveal::ops::features
