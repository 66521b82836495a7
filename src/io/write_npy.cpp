#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "foveal/io.hpp"

namespace foveal {

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  if (tensor.is_list()) fail("write_npy: a file holds one array, got a list; write its items");
  const DType dtype = tensor.dtype();
  if (dtype == DType::bfloat16) fail("write_npy: NumPy has no bfloat16; convert it to float32");
  const Tensor host = tensor.to(Device()).contiguous();

  // NumPy's code for a kind of number is the first letter of its name.
  std::string header = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': {}, }}",
                                   size_of(dtype) == 1 ? '|' : '<', to_string(dtype).front(),
                                   size_of(dtype), host.shape());
  std::string start("\x93NUMPY\x01\x00", 8);
  // Padded so that the elements are aligned when the file is mapped.
  while ((start.size() + 2 + header.size() + 1) % 64 != 0) header += ' ';
  header += '\n';
  start += static_cast<char>(header.size() & 0xff);
  start += static_cast<char>(header.size() >> 8);
  const auto bytes = static_cast<std::size_t>(host.shape().product() * size_of(dtype));
  write_file_atomically(path, {start, header, {static_cast<const char*>(host.data()), bytes}});
}

}  // namespace foveal
