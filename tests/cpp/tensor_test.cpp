#include <numeric>

#include "support.hpp"

namespace foveal::test {
namespace {

/// 0, 1, 2 and so on.
Tensor counting(const Dims& shape, Device device) {
  Bytes values(shape.product());
  std::iota(values.begin(), values.end(), 0);
  return tensor_of(shape, values).to(device);
}

TEST_P(OnDevice, EmptyIsPacked) {
  const Tensor x = Tensor::empty({2, 3, 4}, DType::int16, device());
  EXPECT_EQ(x.strides(), (Dims{24, 8, 2}));
  EXPECT_EQ(x.device(), device());
  EXPECT_TRUE(x.is_contiguous());
}

TEST_P(OnDevice, ViewsPickTheRightElements) {
  const Tensor x = counting({3, 4}, device());
  EXPECT_EQ(elements(x.slice(0, {.start = -2}).slice(1, {1, 3})), (Bytes{5, 6, 9, 10}));
  EXPECT_EQ(elements(x.at(0, 1).slice(0, {.step = -2})), (Bytes{7, 5}));
  EXPECT_EQ(elements(x.at(-1, -1)), (Bytes{3, 7, 11}));
  EXPECT_EQ(elements(x.permute({1, 0}).slice(0, {0, 2})), (Bytes{0, 4, 8, 1, 5, 9}));
  EXPECT_EQ(x.expand(0).shape(), (Dims{1, 3, 4}));
  EXPECT_EQ(x.slice(0, {2, 100}).shape(), (Dims{1, 4}));
}

TEST_P(OnDevice, ReshapeSharesPackedMemoryAndCopiesOtherwise) {
  const Tensor x = counting({2, 3}, device());
  EXPECT_EQ(x.reshape({3, -1}).shape(), (Dims{3, 2}));
  EXPECT_EQ(x.reshape({-1}).data(), x.data());
  EXPECT_EQ(elements(x.permute({1, 0}).reshape({-1})), (Bytes{0, 3, 1, 4, 2, 5}));
}

TEST_P(OnDevice, CopyIntoAViewLeavesItsNeighbours) {
  const Tensor x = filled({3, 4}, 9).to(device());
  x.slice(0, {1, 3}).slice(1, {1, 3}).copy_from(counting({2, 2}, Device()).permute({1, 0}));
  EXPECT_EQ(elements(x), (Bytes{9, 9, 9, 9, 9, 0, 2, 9, 9, 1, 3, 9}));
}

TEST_P(OnDevice, CopyBetweenOverlappingViews) {
  const Tensor x = counting({5}, device());
  x.slice(0, {.start = 1}).copy_from(x.slice(0, {.stop = -1}));
  EXPECT_EQ(elements(x), (Bytes{0, 0, 1, 2, 3}));
}

TEST_P(OnDevice, EveryTypeTravelsUnchanged) {
  for (std::size_t i = 0; i < kDTypeNames.size(); ++i) {
    const Tensor host = noise({5, 7}, 1, static_cast<DType>(i));
    EXPECT_TRUE(same_bits(host.to(device()), host)) << kDTypeNames[i];
  }
}

TEST_P(OnDevice, Strided64BitElementsKeepAllTheirBits) {
  using Words = std::vector<std::uint64_t>;
  const Words w{0x7ff0000000000001, 0x8000000000000000, 0xffffffff7f800001, 0x0123456789abcdef};
  for (const DType dtype : {DType::int64, DType::uint64, DType::float64}) {
    const Tensor x = tensor_of({2, 2}, w, dtype).to(device());
    EXPECT_EQ(elements<std::uint64_t>(x.permute({1, 0})), (Words{w[0], w[2], w[1], w[3]}));
    x.at(1, 0).copy_from(tensor_of({2}, Words{w[3], w[1]}, dtype));
    EXPECT_EQ(elements<std::uint64_t>(x), (Words{w[3], w[1], w[1], w[3]}));
  }
}

TEST_P(OnDevice, AnUploadHasReadItsSourceWhenItReturns) {
  const Dims shape{40 << 20};
  const Tensor host = filled(shape, 1);
  const Tensor copy = Tensor::empty(shape, DType::uint8, device());
  copy.copy_from(host);
  std::memset(host.data(), 2, shape.product());
  EXPECT_TRUE(same_bits(copy, filled(shape, 1)));
}

TEST_P(OnDevice, CopiesGoBetweenAnyTwoDevices) {
  const Tensor host = noise({5, 7});
  for (const Device other : devices()) {
    const Tensor moved = host.to(device()).to(other);
    EXPECT_EQ(moved.device(), other);
    EXPECT_TRUE(same_bits(moved, host));
  }
}

TEST_P(OnDevice, TensorsWithoutElementsOrAxesTravel) {
  EXPECT_EQ(Tensor::empty({0, 3}, DType::uint8).to(device()).to(Device()).shape(), (Dims{0, 3}));
  EXPECT_EQ(elements(filled({}, 7).to(device())), Bytes{7});
}

TEST_P(OnDevice, AListTravelsItemByItem) {
  const Tensor host = Tensor::list({noise({5, 7, 3}), noise({2, 9, 3}).slice(1, {1, 8})});
  const Tensor moved = host.to(device());
  ASSERT_EQ(moved.items().size(), 2U);
  EXPECT_EQ(moved.device(), device());
  for (const int i : {0, 1}) EXPECT_TRUE(same_bits(moved.items()[i], host.items()[i]));
}

TEST_P(OnDevice, MapReadsAndWritesBack) {
  const Tensor x = counting({2, 3}, device());
  {
    const Mapping mapping = x.at(1, 1).map();
    EXPECT_EQ(elements(mapping.host()), (Bytes{1, 4}));
    mapping.host().copy_from(filled({2}, 8));
  }
  EXPECT_EQ(elements(x.map(Access::read).host()), (Bytes{0, 8, 2, 3, 8, 5}));

  Mapping mapping = x.map(Access::write);
  mapping.host().copy_from(filled({2, 3}, 7));
  mapping.unmap();
  EXPECT_EQ(elements(x), Bytes(6, 7));
}

TEST_P(OnDevice, WrapUsesTheCallersMemoryAndNothingAroundIt) {
  const Tensor memory = filled({3, 17}, 15).to(device());
  const Tensor view = Tensor::wrap(memory.data(), {3, 13}, {17, 1}, DType::uint8, device(),
                                   {.offset = memory.offset() + 1});
  invert(view, view);
  Bytes expected(std::size_t{3} * 17, 15);
  for (const int start : {1, 18, 35}) std::fill_n(expected.begin() + start, 13, 240);
  EXPECT_EQ(elements(memory), expected);
}

TEST_P(OnDevice, TheOwnerOfWrappedMemoryLivesAsLongAsItsViews) {
  auto owner = std::make_shared<Tensor>(counting({2, 3}, device()));
  const std::weak_ptr<Tensor> watch = owner;
  Tensor row =
      Tensor::wrap(owner->data(), {2, 3}, {}, DType::uint8, device(), {.owner = owner}).at(0, 1);
  owner.reset();
  synchronize();
  ASSERT_FALSE(watch.expired());
  EXPECT_EQ(elements(row), (Bytes{3, 4, 5}));
  row = {};
  synchronize();
  EXPECT_TRUE(watch.expired());
}

TEST_P(OnDevice, ReadOnlyMemoryIsNeverWritten) {
  const Tensor memory = filled({2, 3}, 5).to(device());
  const Tensor x =
      Tensor::wrap(memory.data(), {2, 3}, {}, DType::uint8, device(), {.read_only = true});
  EXPECT_TRUE(throws("read-only", [&] { x.at(0, 0).copy_from(filled({3}, 1)); }));
  EXPECT_TRUE(throws("read-only", [&] { x.map(); }));
  EXPECT_TRUE(throws("read-only", [&] { invert(x, x); }));
  EXPECT_EQ(elements(x), Bytes(6, 5));
}

TEST(Tensors, BadShapesAreRefused) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;
  std::uint8_t byte = 0;
  EXPECT_TRUE(throws("negative", [] { Tensor::empty({2, -1}, DType::uint8); }));
  EXPECT_TRUE(throws("at most 2^56", [] { Tensor::empty({kHuge, kHuge}, DType::uint8); }));
  EXPECT_TRUE(throws("at most 8 axes", [] { Dims::filled(9, 1); }));
  EXPECT_TRUE(throws("null pointer", [] { Tensor::wrap(nullptr, {1}, {}, DType::uint8); }));
  EXPECT_TRUE(throws("2 strides", [&] { Tensor::wrap(&byte, {1, 1}, {1}, DType::uint8); }));
}

TEST(Tensors, BadViewsAreRefused) {
  const Tensor x = noise({3, 4});
  EXPECT_TRUE(throws("got 2", [&] { x.slice(2, {}); }));
  EXPECT_TRUE(throws("step must not be 0", [&] { x.slice(0, {.step = 0}); }));
  EXPECT_TRUE(throws("got -4", [&] { x.at(0, -4); }));
  EXPECT_TRUE(throws("each axis", [&] { x.permute({0, 0}); }));
  EXPECT_TRUE(throws("(3, 4)", [&] { x.reshape({5, -1}); }));
  EXPECT_TRUE(throws("default-constructed", [] { Tensor().shape(); }));
}

TEST(Tensors, BadListsAreRefused) {
  const Tensor rgb = noise({6, 7, 3});
  EXPECT_TRUE(throws("got 0", [] { Tensor::list({}); }));
  EXPECT_TRUE(throws("item 1", [&] { Tensor::list({rgb, noise({6, 7, 3}, 1, DType::int16)}); }));
  EXPECT_TRUE(throws("channels", [&] { Tensor::list({rgb, noise({6, 7, 4})}); }));
  EXPECT_TRUE(throws("no one shape", [&] { Tensor::list({rgb}).shape(); }));
}

}  // namespace
}  // namespace foveal::test
