// The parts of the CUDA tracer that need no BPF.
#include <gmock/gmock.h>

#include "base/files.h"
#include "sources/cuda/requirements.h"
#include "sources/cuda/tracer/functions.h"
#include "sources/cuda/tracer/kernel_names.h"
#include "support/property.h"
#include "support/temp_tree.h"

namespace rigwatch::sources::cuda {
namespace {

using test::AnyBetween;

TEST(CudaNames, AreDemangled) {
  EXPECT_EQ(Demangle("_ZN2nn5scaleIdEEvPT_"), "void nn::scale<double>(double*)");
  EXPECT_EQ(Demangle("triton_poi_fused_0"), "triton_poi_fused_0");
  EXPECT_EQ(Demangle("i"), "i");
  EXPECT_EQ(Demangle("_Z99short"), "_Z99short");
}

TEST(CudaNames, ThatDoubleWithEachStepAreCut) {
  std::string mangled = "_Z1f1AIiiE";
  for (const char step : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    mangled += std::string("S_IS") + step + "_S" + step + "_E";
  const std::string name = Demangle(mangled);
  EXPECT_EQ(name.size(), kLimitKernelNameBytes);
  EXPECT_THAT(name, testing::AllOf(testing::StartsWith("f(A<int, int>, "), testing::EndsWith("...")));
}

TEST(CudaNames, AreBoundedWhateverTheBytes) {
  constexpr auto kPieces = std::to_array<std::string_view>(
      {"N", "E", "I", "S_", "T_", "P", "F", "3abc", "L", "i", "Dp", "__device_stub_", "20"});
  test::ForAll([&] {
    const std::string name = "_Z" + test::AnyJumbleOf(kPieces);
    EXPECT_LE(Demangle(name).size(), kLimitKernelNameBytes);
    EXPECT_LT(KernelOfDeviceStub(name).size(), name.size());
  });
}

TEST(CudaNames, AreFoundInsideThoseOfDeviceStubs) {
  EXPECT_EQ(KernelOfDeviceStub("_Z25__device_stub__Z5saxpyfPffPf"), "_Z5saxpyfPf");
  EXPECT_EQ(KernelOfDeviceStub("_ZL25__device_stub__Z5saxpyfPffPf"), "_Z5saxpyfPf");
  EXPECT_EQ(KernelOfDeviceStub("_Z5saxpyfPf"), "");
}

TEST(CudaMappings, AreThePrivateCodeOfFiles) {
  const auto mappings = ParseCodeMappings(
      "1000-2000 r--p 00000000 08:01 12    /lib/a\n"
      "2000-3000 r-xp 00001000 08:01 12    /my lib/a (deleted)\n"
      "3000-4000 r-xs 00000000 08:01 13    /lib/b\n"
      "4000-5000 r-xp 00000000 00:00 0     [vdso]\n");
  ASSERT_EQ(mappings.size(), 1);
  EXPECT_THAT(mappings[0], testing::FieldsAre(0x2000, 0x3000, 0x1000, 12, "/my lib/a (deleted)"));
}

TEST(CudaLibraries, GiveNoProbeTwiceAndNoneWhenCutShort) {
  const std::string sound = *ReadFile(RIGWATCH_STANDIN_CUDA, 1 << 20);
  const test::TempTree tree;
  const auto offsets_in = [&](std::string_view bytes) {
    const auto fd = OpenForReading(tree.Write("library", bytes));
    const ElfFile file(fd->get());
    std::vector<std::uint64_t> offsets;
    for (const ProbeSite& site : FindProbeSites(file)) offsets.push_back(site.file_offset);
    for (const auto& function : file.FunctionsAt(offsets))
      EXPECT_LE(function ? function->name.size() : 0, ElfFile::kLimitNameBytes);
    std::ranges::sort(offsets);
    return offsets;
  };
  EXPECT_GT(offsets_in(sound).size(), 20);
  EXPECT_THAT(offsets_in(sound.substr(0, sound.size() / 2)), testing::IsEmpty());
  test::ForAll([&] {
    // The headers are at both ends, and the symbols lie near them.
    std::string broken = sound;
    for (int i = 0; i < 30; ++i) {
      const std::size_t depth = AnyBetween(0, test::OneIn(2) ? 400 : 5000);
      broken[test::OneIn(2) ? depth : sound.size() - 1 - depth] = static_cast<char>(AnyBetween(0, 255));
    }
    const auto offsets = offsets_in(broken);
    EXPECT_EQ(std::ranges::adjacent_find(offsets), offsets.end());
  });
}

TEST(CudaRequirements, KnowTheKernelsWhoseReturnProbesKill) {
  for (const char* const release : {"6.11.0-29-generic", "6.12.13", "6.13-rc1", "6.13.2-arch1"})
    EXPECT_TRUE(ReturnProbesCanKill(release)) << release;
  for (const char* const release : {"5.15.0", "6.1.12", "6.10.14", "6.12.14+deb", "6.13.3", "7.0", ""})
    EXPECT_FALSE(ReturnProbesCanKill(release)) << release;
}

}  // namespace
}  // namespace rigwatch::sources::cuda
