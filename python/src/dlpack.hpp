// DLPack 1.x's binary interface, and tensors through it.
#pragma once

#include <cstdint>

#include "python.hpp"

namespace foveal::python::dlpack {

enum DeviceType : std::int32_t {
  kNoDevice = 0,
  kCpu = 1,
  kCuda = 2,
  kCudaHost = 3,
  kOpencl = 4,
  kCudaManaged = 13
};

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct Type {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;
  bool operator==(const Type&) const = default;
};

struct View {
  void* data;
  DeviceType device_type;
  std::int32_t device_index;
  std::int32_t rank;
  Type type;
  std::int64_t* shape;
  std::int64_t* strides;  // in elements; null means packed
  std::uint64_t byte_offset;
};

struct Managed {
  View view;
  void* context;
  void (*deleter)(Managed*);
};

struct Versioned {
  Version version;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  View view;
};

inline constexpr std::uint64_t kReadOnly = 1;
inline constexpr std::uint64_t kCopied = 2;

/// A type's `__dlpack_c_exchange_api__`: access with no capsule and no synchronisation.
struct ExchangeApi {
  Version version;
  const void* older;
  const void* allocate;
  const void* export_owned;
  const void* import_owned;
  int (*export_borrowed)(void* object, View* view);
  int (*current_stream)(DeviceType type, std::int32_t index, void** stream);
};

Type type_of(DType dtype);
Device device_of(DeviceType type, int index);

/// Null unless the type has a version that foveal can use.
const ExchangeApi* exchange_api(nb::handle type);
Tensor wrap(const View& view, WrapOptions options);
/// A view that is valid while its owner lives.
struct Taken {
  View view;
  bool read_only;
  std::shared_ptr<void> owner;
};
/// Calls `__dlpack__` with the given `stream` value.
Taken consume(nb::handle producer, nb::handle stream);

/// Tensor.__dlpack__ and Tensor.__dlpack_device__.
nb::object produce(Tensor tensor, nb::handle stream, nb::handle max_version, nb::handle device,
                   nb::handle copy);
nb::tuple device_pair(const Tensor& tensor);

}  // namespace foveal::python::dlpack
