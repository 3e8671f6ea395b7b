// Reading files: versions, ELF, ld.so.cache, machine code and packages.

#include <random>

#include "loader/cuda_library.h"
#include "loader/elf_file.h"
#include "loader/frameworks/framework.h"
#include "loader/ld_cache.h"
#include "loader/machine_code.h"
#include "loader/search.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

using Loader = LinkingTest;
using Bytes = std::vector<uint8_t>;

TEST(Versions, TakeTheLeadingNumbers) {
  EXPECT_EQ(Version::parse("1.15.5+nv22.01").text(), "1.15.5");
  EXPECT_EQ(Version::parse("2.16.0rc0").text(), "2.16.0");
  EXPECT_EQ(Version::parse("8.").text(), "8");
  for (const char* text : {"", "v1", "-1", "99999999999999"})
    EXPECT_FALSE(Version::parse(text).known()) << text;
  EXPECT_EQ(cudnn_version_from_number(7605).text(), "7.6.5");
  EXPECT_EQ(cudnn_version_from_number(8907).text(), "8.9.7");
  EXPECT_EQ(cudnn_version_from_number(91900).text(), "9.19.0");
}

TEST(Families, GoByTheWholeStem) {
  EXPECT_EQ(family_of("/usr/lib/libcuda.so.1"), Family::kDriver);
  EXPECT_EQ(family_of("libcublasLt.so.11"), Family::kCublasLt);
  EXPECT_EQ(family_of("libcudnn_ops_infer.so.8"), Family::kCudnnPart);
  EXPECT_EQ(family_of("libcudart-1b51ee3a.so.10.1"), Family::kCudart);
  for (const char* name :
       {"libcurl.so.4", "libcups.so.2", "libcudart.a", "libnccl-net.so", "libcuda.so/x", ""}) {
    EXPECT_EQ(family_of(name), Family::kNone) << name;
  }
}

TEST_F(Loader, TheMinimumsOfJaxComeFromItsOwnChecks) {
  write("site/jax_plugins/xla_cuda12/__init__.py", R"(
  _version_check("CUDA", get, built, min_supported_version=12010)
  _version_check("cuFFT", get, built, scale_for_comparison=100)
  # _version_check("cuSOLVER", get, built,
  #                min_supported_version=11400)
  _version_check("cuBLAS", get, built,
                 # Patches (the last two digits) do not count.
                 min_supported_version=120100)
)");
  const std::map<std::string, Version> expected = {{"libcublas", {{12, 1, 0}}},
                                                   {"libcudart", {{12, 1}}}};
  EXPECT_EQ(read_framework(write("site/jaxlib/libjax_common.so", "")).minimums, expected);
}

TEST_F(Loader, AVersionComesFromTheBestSourceAtHand) {
  const auto version_of = [](const std::string& file) {
    const SourcedVersion version = library_version(file);
    return std::pair(version.number.text(), version.source);
  };
  const auto is = [](const char* number, VersionSource source) {
    return std::pair(std::string(number), source);
  };
  const std::string cublas = built("sim/cuda-11.2/libcublas.so.11");
  EXPECT_EQ(version_of(copy(built("sim/cudnn-7.6.5/libcudnn.so.7"), "libcudnn.so.7.0.5")),
            is("7.6.5", VersionSource::kBinary));
  EXPECT_EQ(version_of(real_path(cublas)), is("11.4.1.1043", VersionSource::kFileName));
  EXPECT_EQ(version_of(copy(cublas, "libcublas.so.11")), is("11", VersionSource::kSoname));
  EXPECT_EQ(version_of(copy(built("sim/driver-8.0/libcuda.so.1"), "libcuda.so.1")),
            is("", VersionSource::kUnknown));

  write("site/nvidia_cublas_cu11-11.11.3.6.dist-info/RECORD",
        "nvidia/cublas/lib/libcublas.so.11,sha256=x,1\n");
  write("site/nvidia_cublas_cu12-12.1.3.1.dist-info/RECORD",
        "nvidia/cublas/lib/libcublas.so.12,sha256=x,1\n");
  EXPECT_EQ(version_of(copy(cublas, "site/nvidia/cublas/lib/libcublas.so.11")),
            is("11.11.3.6", VersionSource::kPackage));
}

TEST_F(Loader, EveryExportAndNoImportIsFoundByNameWithEitherHashTable) {
  for (const std::string& library : {built("sim/cuda-11.2/libcublas.so.11"),
                                     link_library("libold.so", {"-Wl,--hash-style=sysv"})}) {
    const ElfFile file(library);
    int exports = 0;
    file.for_each_symbol([&](const ElfFile::Symbol& symbol) {
      const std::span found = file.symbol_bytes({"absent", symbol.name});
      const ElfFile::Range code = file.section(".text");
      // In these files, code lies at its own address.
      if (symbol.is_defined && symbol.place.offset - code.offset >= code.bytes) return true;
      Bytes expected(symbol.is_defined ? symbol.place.bytes : 0);
      file.read_at(symbol.place.offset, expected.data(), expected.size());
      EXPECT_EQ(Bytes(found.begin(), found.end()), expected) << symbol.name;
      exports += symbol.is_defined ? 1 : 0;
      return true;
    });
    EXPECT_GT(exports, 0) << library;
  }
}

TEST_F(Loader, ADamagedFileIsNamedForWhatIsWrong) {
  const std::string whole = *read_file(built("sim/cuda-11.2/libcublas.so.11"));
  const auto problem = [&](const std::string& content) {
    return ElfFile(write("file", content)).problem();
  };
  EXPECT_EQ(problem(whole), "");
  EXPECT_EQ(problem(""), "is only 0 bytes long");
  EXPECT_EQ(problem(std::string(500, 'x')), "has no valid ELF header");
  EXPECT_EQ(problem(whole.substr(0, 100)), "is cut off within its headers");
  EXPECT_THAT(problem(whole.substr(0, 9000)), StartsWith("is cut off: it has 9000 bytes"));
  EXPECT_EQ(ElfFile(path(".")).problem(), "is not a regular file");
  EXPECT_EQ(ElfFile(path("absent")).state(), ElfFile::State::kUnreadable);
}

TEST_F(Loader, RandomDamageNeverGivesAWrongVersion) {
  const std::string whole = *read_file(built("sim/cudnn-7.6.5/libcudnn.so.7"));
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    std::string damaged = whole;
    for (int i = 0; i < 8; ++i) {
      // The headers and tables lie at the two ends.
      const size_t offset = random() % 2048;
      damaged[i % 2 == 0 ? offset : damaged.size() - 1 - offset] = static_cast<char>(random());
    }
    const SourcedVersion version = library_version(write("libcudnn.so", damaged));
    if (version.source == VersionSource::kBinary) {
      EXPECT_EQ(version.number.text(), "7.6.5");
    }
  }
}

TEST_F(Loader, TheCacheIsReadAsLdconfigListsIt) {
  const std::string cache = read_file("/etc/ld.so.cache").value_or("");
  std::map<std::string, Words> listed;
  for (const std::string& line : split(run_unguarded({"/sbin/ldconfig", "-p"}).out, "\n")) {
    if (line.find("x86-64") == std::string::npos || line.find("hwcap") != std::string::npos ||
        line.find(" => ") == std::string::npos)
      continue;
    if (line.find("(libc6,x86-64") != std::string::npos)
      listed[line.substr(1, line.find(' ') - 1)].push_back(line.substr(line.find(" => ") + 4));
  }
  ASSERT_TRUE(listed.contains("libc.so.6"));
  for (const auto& [name, paths] : listed) EXPECT_EQ(cached_paths(cache, name), paths);

  const std::string old_table = std::string("ld.so-1.7.0\0\1\0\0\0", 16) + std::string(16, '\0');
  EXPECT_EQ(cached_paths(old_table + cache.substr(cache.find("glibc-ld.so.cache")), "libc.so.6"),
            listed["libc.so.6"]);
  EXPECT_THAT(cached_paths(cache.substr(0, 100), "libc.so.6"), IsEmpty());
}

TEST_F(Loader, TheCacheComesBeforeTheDefaultFolders) {
  const LibrarySearch search(SystemLoader::of_this_machine(), {}, "");
  const std::vector<Place> files = search.find("libc.so.6", {}).files;
  ASSERT_GE(files.size(), 2);
  EXPECT_EQ(files.front().rule, SearchSource::kCache);
  EXPECT_EQ(files.back().rule, SearchSource::kDefault);
}

// Calls of one function, each after `mov $argument, %edi`; for -1, after a load from memory.
Bytes calls_with(const std::vector<int>& arguments) {
  Bytes code;
  const auto append = [&](uint8_t opcode, int32_t value) {
    code.push_back(opcode);
    for (int shift = 0; shift < 32; shift += 8)
      code.push_back(static_cast<uint8_t>(value >> shift));
  };
  for (const int argument : arguments) {
    if (argument < 0) code.insert(code.end(), {0x8b, 0x3b});
    if (argument == 0) code.insert(code.end(), {0x31, 0xff});
    if (argument > 0) append(0xbf, argument);
    append(0xe8, 0x100000 - static_cast<int32_t>(code.size()));
  }
  return code;
}

TEST(MachineCode, GivesTheVersionThatTensorFlowWouldPrint) {
  EXPECT_EQ(cudnn_version_printed_by(calls_with({1, 2, 8, -1, -1, -1}), 8).text(), "8.2.1");
  EXPECT_EQ(cudnn_version_printed_by(calls_with({-1, -1, -1, 9, 3, 0}), 9).text(), "9.3.0");
  EXPECT_EQ(cudnn_version_printed_by(calls_with({7005, 7000}), 7).text(), "7.0.5");
}

TEST(MachineCode, GivesNothingWhenInDoubt) {
  EXPECT_FALSE(cudnn_version_printed_by(calls_with({1, 2, 8, -1, -1, -1}), 7).known());
  EXPECT_FALSE(cudnn_version_printed_by(calls_with({8, 16, 32}), 8).known());
  EXPECT_FALSE(cudnn_version_printed_by(calls_with({1, 2, 8, -1, 3, 4, 8}), 8).known());
  EXPECT_FALSE(cudnn_version_printed_by(calls_with({7005}), 7).known());
  EXPECT_FALSE(constant_returned_by(Bytes{0xb8, 1, 2, 0, 0, 0x90, 0xc3}));
  EXPECT_FALSE(constant_returned_by({}));
}

TEST_F(Loader, EveryFormOfBuildInformationIsRead) {
  const std::string library = link_library("site/tensorflow/libtensorflow_framework.so.2");
  for (const char* text : {"cuda_version_number = '10.1'\ncudnn_version_number = '7'\n",
                           "build_info = {'cuda_version': '10.1', 'cudnn_version': '7'}",
                           "OrderedDict([('cuda_version', '10.1.243'), ('cudnn_version', '7')])"}) {
    write("site/tensorflow/python/platform/build_info.py", text);
    const Framework framework = read_framework(library);
    EXPECT_EQ(framework.cuda.text(), "10.1") << text;
    EXPECT_EQ(framework.cudnn.number.text(), "7") << text;
  }
}

TEST_F(Loader, ThePackagesHeaderDecidesBetweenPipsRecords) {
  const std::string library = link_library("site/tensorflow_core/libtensorflow_framework.so.1");
  write("site/tensorflow_core/include/tensorflow/core/public/version.h",
        "#define TF_MAJOR_VERSION 1\n#define TF_MINOR_VERSION 15\n#define TF_PATCH_VERSION 5\n");
  write("site/tensorflow-2.4.0.dist-info/METADATA", "");
  write("site/tensorflow_estimator-1.15.5.dist-info/METADATA", "");
  EXPECT_EQ(read_framework(library).version.text(), "1.15.5");
  write("site/nvidia_tensorflow-1.15.5+nv22.1.dist-info/METADATA", "");
  EXPECT_EQ(read_framework(library).version.text(), "1.15.5+nv22.1");
}

}  // namespace
}  // namespace tfguard::test
