// What the feature operators share.
#pragma once

#include <string_view>
#include <utility>

#include "foveal/features.hpp"
#include "ops/arguments.hpp"
#include "ops/routine/routine.hpp"
#include "plan/pattern.hpp"

namespace foveal::ops::features {

/// Images that have a pixel each, and no side past kMaxImageSide.
Images checked_images(const Call& call, std::string_view name, std::span<const DType> types);
/// The same, with one channel of uint8.
Images gray_images(const Call& call, std::string_view name);

/// Refuses images whose shapes differ.
void require_same_shape(const Call& call, std::string_view a, std::string_view b);

int integer_in(const Call& call, std::string_view name, int least, int most);
int odd_in(const Call& call, std::string_view name, int least, int most);
/// One number, not a tensor.
double number_in(const Call& call, std::string_view name, double least, double most);

/// A parameter of kind `values`, with one number for all images or one for each, as (N, 1, 1, 1).
NodeRef per_image(const Call& call, std::string_view name, std::int64_t batch);
/// One number for both, or (width, height). An absent one is `fallback`.
Extent size_in(const Call& call, std::string_view name, int least, int most, Extent fallback = {});

/// A result with a pixel of one channel for each of those of `like`.
PatternResult image_result(const Node& like, DType dtype);
/// A plane of bits for `like`: see plan/regions.hpp.
PatternResult plane_result(const Node& like);
/// Room for the parents of the runs of a plane.
PatternResult parents_result(PatternResult plane);
/// (N, 1, rows, channels), for the batch of `like`.
PatternResult rows_result(const Node& like, DType dtype, std::int64_t rows, int channels = 1);

/// A node of (N, 1, rows, C) as the caller sees it: with the batch axis if `given` is a batch or a
/// list, and with the last axis if C is not 1.
NodeRef restore_rows(const NodeRef& rows, const Node& given);
/// Likewise for (N, 1, 1, 1), with no axis of rows.
NodeRef restore_number(const NodeRef& number, const Node& given);

/// The batch axis that results have for the images `given`.
inline Batch batch_of(const Node& given) { return Batch::of(given, 3); }
/// Each item of `node` as one row.
NodeRef as_rows(const NodeRef& node, Batch batch);

/// The pixels of each image from (x, y) on, at the sizes of `like`.
NodeRef shifted(const NodeRef& images, int x, int y, const Node& like);

/// An argument of apply_operator().
struct Named {
  Named(std::string_view parameter, NodeRef node) : name(parameter), given{std::move(node), {}} {}
  Named(std::string_view parameter, Given numbers) : name(parameter), given(std::move(numbers)) {}
  template <class T>
    requires std::is_enum_v<T> || std::is_arithmetic_v<T>
  Named(std::string_view parameter, T number)
      : name(parameter), given{nullptr, {static_cast<double>(number)}} {}

  std::string_view name;
  Given given;
};

/// The results of another operator, with its defaults for the arguments that are left out.
std::vector<NodeRef> apply_operator(std::string_view name, std::initializer_list<Named> arguments);

}  // namespace foveal::ops::features
