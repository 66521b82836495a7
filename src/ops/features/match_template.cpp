#include "gpu/kernels/search/likeness.h"
#include "ops/features/common.hpp"
#include "ops/formula.hpp"
#include "plan/search.hpp"

namespace foveal {
namespace ops::features::match_template {
namespace {

constexpr std::array<std::string_view, 6> kMethods{
    "sqdiff", "sqdiff_normed", "ccorr", "ccorr_normed", "ccoeff", "ccoeff_normed"};

/// `node` with a batch axis of `batch`, if its own is 1.
NodeRef for_each_image(const NodeRef& node, std::int64_t batch) {
  Node like{InputOp{}, {}, node->dtype, node->shapes};
  like.shapes[0][0] = batch;
  return broadcast(node, like);
}

struct AddSquare {
  static constexpr std::string_view kName = "add_square";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int x, Int sum) {
    return sum + short_product(x, x);
  }
};

/// Over the channels of bytes.
NodeRef sum_of_squares(const NodeRef& x) {
  NodeRef sum = constant(0, DType::int32);
  for (int c = 0; c < x->shape()[3]; ++c)
    sum = apply(formula<AddSquare>(), {channel(x, c), sum}, DType::int32)[0];
  return sum;
}

/// The tables that follow the template: see plan/search.hpp.
void add_sums(const Correlate& how, const NodeRef& x, const NodeRef& model,
              std::vector<NodeRef>& tables) {
  for (const NodeRef& moment : apply_operator("mean_stddev", {{"x", model}})) {
    ViewOp map = identity_view(2);
    map.axes[1].follows = 3;
    const Dims& shape = moment->shape();
    tables.push_back(
        for_each_image(view(moment, map, {{shape[0], 1, 1, shape[1]}}), x->shape()[0]));
  }
  const bool bytes = x->dtype == DType::uint8;
  const int channels = static_cast<int>(x->shape()[3]);
  const DType dtype = bytes && how.narrow(channels) ? DType::int32 : DType::float64;
  const auto running = [&](std::string_view name, const NodeRef& terms) {
    return apply_operator(name, {{"x", terms}, {"dtype", dtype}})[0];
  };
  const auto squares = [&] {
    return bytes && channels > 1 ? running("integral", sum_of_squares(x))
                                 : running("sqr_integral", x);
  };
  tables.push_back(dialect::needs_sums(how.measure) ? running("integral", x) : squares());
  const bool both = dialect::needs_sums(how.measure) && dialect::needs_squares(how.measure);
  tables.push_back(both ? squares() : tables.back());
}

NodeRef build(const Call& call) {
  const Images x = checked_images(call, "x", std::array{DType::uint8, DType::float32});
  const Node& images = *x.node();
  const NodeRef model = checked_images(call, "template", std::array{images.dtype}).node();
  const Dims& size = model->shape();
  const std::int64_t batch = images.shape()[0];
  if (model->list || size[3] != x.channels() || (size[0] != 1 && size[0] != batch)) {
    fail(
        "template must be one image with the channels of x, or a batch of one for each image; x is "
        "{} and template is {}",
        describe(*call.tensor("x")), describe(*call.tensor("template")));
  }
  PatternResult result = image_result(images, DType::float32);
  for (Dims& shape : result.shapes) {
    if (size[1] > shape[1] || size[2] > shape[2]) {
      fail("template must fit in x, got {}x{} and {}x{}", size[2], size[1], shape[2], shape[1]);
    }
    shape[1] -= size[1] - 1;
    shape[2] -= size[2] - 1;
  }
  if (std::max(size[1], size[2]) > Correlate::kMaxSide) {
    fail("each side of template is at most {}, got {}x{}", Correlate::kMaxSide, size[2], size[1]);
  }
  const auto how = std::make_shared<Correlate>();
  how->width = static_cast<int>(size[2]);
  how->height = static_cast<int>(size[1]);
  how->measure = static_cast<int>(call.choice<MatchMethod>("method"));
  std::vector<NodeRef> tables{for_each_image(model, batch)};
  if (how->measure != PRODUCT) add_sums(*how, x.node(), model, tables);
  return x.restore(apply_pattern(how, {x.node()}, tables, {result})[0], x.channels() > 1);
}

const Operator& definition() {
  static const Operator op{
      "match_template",
      "How well `template` matches at each place where it fits, as OpenCV's matchTemplate.\n\n"
      "The best match has the least value under the two `sqdiff` methods, and else the greatest.",
      {{"x", Kind::tensor}, {"template", Kind::tensor}, {"method", Kind::choice, kMethods}},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::features::match_template

Tensor match_template(const Tensor& x, const Tensor& model, MatchMethod method, const Tensor& out) {
  return invoke(ops::features::match_template::definition(), {x, model, method}, out);
}

}  // namespace foveal
