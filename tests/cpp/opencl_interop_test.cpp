// The caller's own OpenCL objects. They are made through foveal's table of OpenCL's functions, so
// that the tests also start where there is no loader to link.
#include "gpu/opencl/driver.hpp"
#include "support.hpp"

namespace foveal::test {
namespace {

class OwnOpencl : public testing::Test {
 protected:
  static constexpr std::size_t kBufferBytes = 64;

  void SetUp() override {
    if (!has_device(DeviceKind::opencl)) GTEST_SKIP() << "there is no OpenCL device";
    auto* theirs = static_cast<cl_command_queue>(Stream::current("opencl").handle());
    device_ = FOVEAL_CL_QUERY(cl_device_id, clGetCommandQueueInfo, theirs, CL_QUEUE_DEVICE);
    // Made once: foveal keeps each context that it has seen, with its kernels.
    static cl_context context =
        FOVEAL_CL_MAKE(clCreateContext, nullptr, 1, &device_, nullptr, nullptr);
    context_ = context;
    queue_ = FOVEAL_CL_MAKE(clCreateCommandQueue, context_, device_, 0);
    Bytes fives(kBufferBytes, 5);
    buffer_ = FOVEAL_CL_MAKE(clCreateBuffer, context_, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                             fives.size(), fives.data());
  }

  void TearDown() override {
    if (buffer_ != nullptr) FOVEAL_CL(clReleaseMemObject, buffer_);
    if (queue_ != nullptr) FOVEAL_CL(clReleaseCommandQueue, queue_);
  }

  cl_device_id device_ = nullptr;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  cl_mem buffer_ = nullptr;
};

TEST_F(OwnOpencl, WorkRunsOnTheCallersQueueAndBuffer) {
  const Stream stream = Stream::wrap_opencl(queue_);
  EXPECT_EQ(stream.handle(), queue_);
  const StreamScope scope(stream);
  const Tensor middle =
      Tensor::wrap(buffer_, {32}, {}, DType::uint8, stream.device(), {.offset = 16});
  EXPECT_EQ(middle.data(), buffer_);
  EXPECT_EQ(middle.offset(), 16);
  invert(middle, middle);

  Bytes seen(kBufferBytes);
  FOVEAL_CL(clEnqueueReadBuffer, queue_, buffer_, CL_TRUE, 0, seen.size(), seen.data(), 0, nullptr,
            nullptr);
  Bytes expected(kBufferBytes, 5);
  std::fill_n(expected.begin() + 16, 32, 250);
  EXPECT_EQ(seen, expected);
}

TEST_F(OwnOpencl, TheCallersContextIsADeviceOfItsOwn) {
  const Device own = Stream::wrap_opencl(queue_).device();
  EXPECT_NE(own, Device("opencl"));
  EXPECT_EQ(Stream::wrap_opencl(queue_).device(), own);
  EXPECT_EQ(Stream::wrap_opencl(Stream::current("opencl").handle()).device(), Device("opencl"));

  const Tensor x = Tensor::wrap(buffer_, {8}, {}, DType::uint8, own);
  EXPECT_EQ(elements(x.to("opencl")), Bytes(8, 5));
  EXPECT_TRUE(throws("another context", [&] { invert(x, x.to("opencl")); }));
  EXPECT_TRUE(
      throws("another context", [&] { Tensor::wrap(buffer_, {8}, {}, DType::uint8, "opencl"); }));
}

TEST_F(OwnOpencl, AViewMustLieInsideItsBuffer) {
  const Device own = Stream::wrap_opencl(queue_).device();
  EXPECT_TRUE(throws("of 64 bytes", [&] { Tensor::wrap(buffer_, {65}, {}, DType::uint8, own); }));
  EXPECT_TRUE(throws("byte -1", [&] { Tensor::wrap(buffer_, {2}, {-1}, DType::uint8, own); }));
}

TEST_F(OwnOpencl, NullAndOutOfOrderQueuesAreRefused) {
  EXPECT_TRUE(throws("null queue", [] { Stream::wrap_opencl(nullptr); }));
  cl_command_queue unordered = FOVEAL_CL_MAKE(clCreateCommandQueue, context_, device_,
                                              CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  EXPECT_TRUE(throws("in order", [&] { Stream::wrap_opencl(unordered); }));
  FOVEAL_CL(clReleaseCommandQueue, unordered);
}

}  // namespace
}  // namespace foveal::test
