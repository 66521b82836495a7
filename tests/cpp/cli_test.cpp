#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "foveal/io.hpp"
#include "support.hpp"

namespace foveal::test {
namespace {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// Runs the command in `folder`, with the environment's `settings` changed.
Outcome foveal_in(const TemporaryFolder& folder, const std::string& arguments,
                  const std::string& settings = "") {
  // Otherwise found from this program, so that a build folder can be carried to another machine.
  const char* given = std::getenv("FOVEAL_TEST_COMMAND");
  const fs::path command =
      given ? given : fs::read_symlink("/proc/self/exe").parent_path() / "../cli/foveal";
  const std::string line =
      fmt::format("cd '{}' && {} '{}' {} >stdout 2>stderr", folder.path().string(), settings,
                  command.string(), arguments);
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor): as typed
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(folder / "stdout"),
          read_file(folder / "stderr")};
}

class Command : public testing::Test {
 protected:
  Command() { fs::create_directory(folder_ / "photos"); }

  Outcome run(const std::string& arguments) const { return foveal_in(folder_, arguments); }
  void add_photo(const std::string& name, const Tensor& image) const {
    write_image(folder_ / "photos" / name, image);
  }
  testing::AssertionResult fails(const std::string& arguments, const std::string& message) const {
    const Outcome outcome = run(arguments);
    if (outcome.status <= 0) return testing::AssertionFailure() << "status " << outcome.status;
    return contains(outcome.err, message);
  }

  TemporaryFolder folder_;
};

TEST_F(Command, PrintsItsVersion) {
  EXPECT_EQ(run("--version").out, "foveal " FOVEAL_VERSION "\n");
}

TEST_F(Command, ListsTheDevices) {
  const Outcome outcome = run("devices");
  EXPECT_EQ(outcome.status, 0);
  for (const Device device : devices()) EXPECT_TRUE(contains(outcome.out, device.name()));
}

TEST_F(Command, SaysWhyDevicesAreMissing) {
  const Outcome outcome =
      foveal_in(folder_, "devices", "FOVEAL_CUDA_LIBRARY=./no-cuda FOVEAL_OPENCL_LIBRARY=./no-cl");
  EXPECT_EQ(outcome.status, 0);
  for (const char* part : {"cpu", "not available", "no-cuda", "no-cl"}) {
    EXPECT_TRUE(contains(outcome.out, part));
  }
}

TEST_F(Command, TheDemoDrawsASceneOnTheFastestDevice) {
  const Outcome outcome = run("demo");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(contains(outcome.out, "Device: " + fastest_device().name()));
  EXPECT_TRUE(contains(outcome.out, "1 kernel,"));
  EXPECT_TRUE(contains(outcome.out, "frames per second"));
  EXPECT_EQ(fs::file_size(folder_ / "out/model_input.npy"), 128U + 16 * 3 * 640 * 640 * 2);
  EXPECT_EQ(read_image(folder_ / "out/before_after.png").shape(), (Dims{672, 1826, 3}));
}

TEST_F(Command, TheDemoKeepsAPhotosColours) {
  const Bytes color{200, 90, 30};
  add_photo("a.png", resize(tensor_of({1, 1, 3}, color), {.width = 33, .height = 17}));
  ASSERT_EQ(run("demo photos/a.png --device cpu").status, 0);
  const Tensor middle_row = read_image(folder_ / "out/before_after.png").at(0, 336);
  EXPECT_EQ(elements(middle_row.at(0, 600)), color);
  const Bytes after = elements(middle_row.at(0, 1500));
  for (const int c : {0, 1, 2}) EXPECT_NEAR(after[c], color[c], 2);
}

TEST_P(OnDevice, TheDemoTakesMixedPhotosAsOneBatch) {
  const TemporaryFolder folder;
  write_image(folder / "a.png", noise({1, 1}));
  write_image(folder / "b.JPEG", noise({33, 701, 3}));
  write_image(folder / "c.png", noise({50, 7, 4}, 1, DType::uint16));
  const Outcome outcome = foveal_in(folder, "demo . -o new/results --device " + device().name());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(contains(outcome.out, "1 kernel,"));
  EXPECT_TRUE(contains(outcome.out, "float16 (3, 3, 640, 640)"));
  ASSERT_EQ(foveal_in(folder, "demo . --device cpu").status, 0);
  EXPECT_TRUE(read_file(folder / "new/results/model_input.npy") ==
              read_file(folder / "out/model_input.npy"));
}

TEST_F(Command, ABadPhotoIsNamedAndTheRestAreDone) {
  add_photo("good.png", noise({5, 7, 3}));
  write_file(folder_ / "photos/bad.jpg", "text");
  EXPECT_TRUE(fails("demo photos --device cpu", "photos/bad.jpg: it is not JPEG"));
  EXPECT_TRUE(contains(read_file(folder_ / "out/model_input.npy").substr(0, 128), "(1, 3, 640"));
}

TEST_F(Command, ALargeFolderIsCutAtTheStatedLimit) {
  for (int i = 0; i < 66; ++i) add_photo(std::to_string(i) + ".png", noise({2, 2}));
  const Outcome outcome = run("demo photos --device cpu");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.out, "64 photos or 256 megapixels: 2"));
  EXPECT_TRUE(contains(outcome.out, "(64, 3, 640, 640)"));
}

TEST_F(Command, AnInputIsNeverOverwritten) {
  add_photo("before_after.png", noise({5, 7, 3}));
  fs::create_directory_symlink("photos", folder_ / "link");
  EXPECT_TRUE(fails("demo photos -o link", "would overwrite the input"));
  EXPECT_TRUE(same_bits(read_image(folder_ / "photos/before_after.png"), noise({5, 7, 3})));
}

TEST_F(Command, MistakesGetAMessageAndAFailingStatus) {
  EXPECT_TRUE(fails("", "Usage"));
  EXPECT_TRUE(fails("dance", "dance"));
  EXPECT_TRUE(fails("demo --device abacus", "got 'abacus'"));
  EXPECT_TRUE(fails("demo --device cuda:99", "cuda:99 is not available"));
  EXPECT_TRUE(fails("demo absent", "absent: No such file"));
  EXPECT_TRUE(fails("demo photos", "has no image files"));
  add_photo("a.png", noise({5, 7, 3}));
  EXPECT_TRUE(fails("demo photos -o photos/a.png", "cannot create photos/a.png"));
  EXPECT_FALSE(fs::exists(folder_ / "out"));
}

}  // namespace
}  // namespace foveal::test
