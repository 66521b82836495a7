// Checks of the arguments that operators over rows share: points, boxes and what goes with them.
#pragma once

#include "ops/arguments.hpp"
#include "ops/routine/routine.hpp"

namespace foveal::ops {

inline constexpr std::array kFloatTypes{DType::float32, DType::float16, DType::bfloat16};

/// A table (rows, columns), a batch (N, rows, columns), or a list of tables.
struct Rows {
  /// It must be of floats, in at least `least_columns`, which `meaning` names for the message.
  Rows(const Call& call, std::string_view name, int least_columns, std::string_view meaning);
  /// Unchecked.
  explicit Rows(NodeRef table);

  /// As float32.
  RoutineInput input() const;
  /// The tensor `name`, with an entry for each row, as `dtype`; or an absent input.
  RoutineInput column(const Call& call, std::string_view name, DType dtype) const;
  /// A result (rows, any columns) for each item: as a list, if this is one.
  NodeRef restore(const NodeRef& result) const;

  NodeRef node;
  Batch batch;
  /// In the longest item.
  std::int64_t rows;
  std::int64_t columns;
};

/// A parameter of Kind::array as float32: one number for all items, or one for each. Host numbers
/// must lie in [least, most]. An absent one is `fallback`, if there is one.
RoutineInput number_input(const Call& call, std::string_view name, Batch batch, double least,
                          double most, std::optional<double> fallback = {});

/// The same for an array of one of `shapes`, with or without the batch's axis. Host numbers must be
/// finite.
RoutineInput array_input(const Call& call, std::string_view name, Batch batch,
                         std::initializer_list<Dims> shapes, DType dtype = DType::float32);

/// An integer parameter of 1 to kMaxRows, or `fallback` if it is absent.
std::int64_t limit_of(const Call& call, std::string_view name, std::int64_t fallback);

}  // namespace foveal::ops
