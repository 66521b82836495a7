// Results with named fields.
//
// Where their length depends on the data, the fields are arrays of fixed capacity, with `count` and
// `found` on the device, one per batch item. Rows past `count` are zero, and indices there -1.
// `found` is greater than `count` if the caller's limit cut the result.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "foveal/tensor.hpp"

namespace foveal {

template <class R>
struct Field {
  std::string_view name;
  Tensor R::*member;
};

/// A struct of tensors that names itself in `kName` and lists them in `kFields`.
template <class R>
concept Record = requires {
  { R::kName } -> std::convertible_to<std::string_view>;
  R::kFields.size();
};

/// The fields in order, as a fused function takes them for `out`.
template <Record R>
std::vector<Tensor> tensors_of(const R& record) {
  std::vector<Tensor> tensors;
  tensors.reserve(R::kFields.size());
  for (const Field<R>& field : R::kFields) tensors.push_back(record.*field.member);
  return tensors;
}

template <Record R>
R record_of(std::span<const Tensor> tensors) {
  if (tensors.size() != R::kFields.size()) {
    throw InvalidArgument("record_of: needs one tensor for each field of the record");
  }
  R record;
  for (std::size_t i = 0; i < tensors.size(); ++i) record.*R::kFields[i].member = tensors[i];
  return record;
}

namespace detail {

template <Record R>
R trim(R record, std::int64_t item) {
  const bool batch = record.count.rank() == 1;
  if (!batch && item != 0) throw InvalidArgument("trim: the record is no batch, so item must be 0");
  if (batch) {
    for (const Field<R>& field : R::kFields)
      record.*field.member = (record.*field.member).at(0, item);
  }
  const int rows = *static_cast<const std::int32_t*>(record.count.to(Device()).data());
  for (const Field<R>& field : R::kFields) {
    Tensor& tensor = record.*field.member;
    if (tensor.rank() != 0) tensor = tensor.slice(0, {.stop = rows});
  }
  return record;
}

}  // namespace detail
}  // namespace foveal
