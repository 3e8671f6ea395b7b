#include "loader/cuda_library.h"

#include <algorithm>
#include <cctype>

#include "base/files.h"
#include "loader/elf_file.h"
#include "loader/frameworks/packages.h"
#include "loader/machine_code.h"

namespace tfguard {
namespace {

constexpr std::pair<std::string_view, Family> kStems[] = {
    {"libcuda", Family::kDriver},          {"libcudart", Family::kCudart},
    {"libcublas", Family::kCublas},        {"libcublasLt", Family::kCublasLt},
    {"libcudnn", Family::kCudnn},          {"libcufft", Family::kCufft},
    {"libcurand", Family::kCurand},        {"libcusolver", Family::kCusolver},
    {"libcusparse", Family::kCusparse},    {"libnccl", Family::kNccl},
    {"libnvrtc", Family::kNvrtc},          {"libcupti", Family::kCupti},
    {"libnvrtc-builtins", Family::kNvrtc},
};

// auditwheel renames the libraries that a wheel bundles: libcudart-1b51ee3a.so.10.1.
std::string_view without_hash(std::string_view stem) {
  constexpr size_t kSuffixLength = 9;
  if (stem.size() <= kSuffixLength) return stem;
  const std::string_view suffix = stem.substr(stem.size() - kSuffixLength);
  const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
  if (suffix.front() == '-' && std::all_of(suffix.begin() + 1, suffix.end(), is_hex)) {
    stem.remove_suffix(kSuffixLength);
  }
  return stem;
}

// In cuDNN 7, cudnnGetVersion returns a constant. In later versions, one sub-library exports the
// version as three bytes.
Version cudnn_version_in(const ElfFile& file) {
  const auto packed = file.symbol_bytes({"cudnn_ops_infer_version", "cudnn_graph_version"});
  if (packed.size() == 4) return {{packed[2], packed[1], packed[0]}};
  const auto number = constant_returned_by(file.symbol_bytes({"cudnnGetVersion"}));
  return number ? cudnn_version_from_number(*number) : Version();
}

constexpr std::pair<Family, std::string_view> kVersionFunctions[] = {
    {Family::kCudart, "cudaRuntimeGetVersion"}, {Family::kCublas, "cublasGetVersion_v2"},
    {Family::kCublasLt, "cublasLtGetVersion"},  {Family::kCufft, "cufftGetVersion"},
    {Family::kCurand, "curandGetVersion"},      {Family::kCusolver, "cusolverGetVersion"},
    {Family::kCusparse, "cusparseGetVersion"},
};

// The version is the only constant in `function` that starts with the soname's number.
Version version_given_by(const ElfFile& file, std::string_view function, Family family,
                         const Version& soname) {
  constexpr uint64_t kShortFunctionBytes = 32;
  const std::span<const uint8_t> code = file.symbol_bytes({function});
  std::set<int32_t> numbers = constants_in(code);
  // cudart's function only tells a profiler, and leaves the answer to a short one.
  if (family == Family::kCudart) {
    const uint64_t start = file.address_of(function);
    for (const int64_t target : call_targets(code))
      numbers.merge(
          constants_in(file.bytes_at(start + static_cast<uint64_t>(target), kShortFunctionBytes)));
  }
  std::erase_if(numbers, [&](int32_t number) {
    const Version version = version_from_number(family, number);
    return !version.known() || version.major_part() != soname.major_part();
  });
  return numbers.size() == 1 ? version_from_number(family, *numbers.begin()) : Version();
}

Version version_in_binary(const ElfFile& file, Family family, const Version& soname) {
  if (parent_family(family) == Family::kCudnn) return cudnn_version_in(file);
  // Up to CUDA 10.2, a soname with two numbers is as exact as the binary.
  if (soname.has_minor() && !soname.at_least(11, 0)) return {};
  for (const auto& [owner, function] : kVersionFunctions) {
    if (owner == family) return version_given_by(file, function, family, soname);
  }
  return {};
}

// cuBLAS leaves version queries to cuBLASLt, and cuDNN 8 and later to one of its parts. Returns the
// path of that library in the same folder, or an empty string.
std::string spokesman_of(const std::string& path, const SharedObject& library) {
  const Family family = family_of(library.soname, path);
  const Version soname = version_in_name(library.soname).truncated(1);
  if (parent_family(family) == Family::kCudnn && soname.major_part() >= 8) {
    const char* part = soname.major_part() == 8 ? "/libcudnn_ops_infer.so." : "/libcudnn_graph.so.";
    return folder_of(path) + part + soname.text();
  }
  for (const std::string& name : library.needed) {
    if (family == Family::kCublas && family_of(name) == Family::kCublasLt)
      return folder_of(path) + "/" + name;
  }
  return "";
}

SourcedVersion version_on_label(const std::string& path, const Version& soname) {
  const Version in_name = version_in_name(file_name(path));
  if (in_name.parts.size() > soname.parts.size()) return {in_name, VersionSource::kFileName};
  const Version packaged = nvidia_wheel_version(path);
  return {packaged, packaged.known() ? VersionSource::kPackage : VersionSource::kUnknown};
}

}  // namespace

Family family_of(std::string_view name) {
  name = file_name(name);
  const size_t so = name.find(".so");
  if (so == std::string_view::npos) return Family::kNone;
  const std::string_view stem = without_hash(name.substr(0, so));
  if (stem.starts_with("libcudnn_")) return Family::kCudnnPart;
  for (const auto& [known, family] : kStems) {
    if (stem == known) return family;
  }
  return Family::kNone;
}

Family family_of(std::string_view soname, std::string_view name) {
  const Family by_soname = family_of(soname);
  return by_soname == Family::kNone ? family_of(name) : by_soname;
}

std::string_view stem_of(Family family) {
  for (const auto& [stem, known] : kStems) {
    if (family == known) return stem;
  }
  return "";
}

Version version_in_name(std::string_view name) {
  const size_t so = name.find(".so.");
  return so == std::string_view::npos ? Version() : Version::parse(name.substr(so + 4));
}

SourcedVersion library_version(const std::string& path) {
  const ElfFile file(path);
  const SharedObject library = file.describe();
  const Family family = family_of(library.soname, path);
  const Version in_soname = version_in_name(library.soname);
  const auto of_spokesman = [&] {
    const std::string other = spokesman_of(path, library);
    return version_in_binary(ElfFile(other), family_of(other), in_soname);
  };

  // cuDNN's other parts hold no version, and their symbol tables are large.
  const std::string_view name = file_name(path);
  const bool is_mute = family == Family::kCudnnPart && !name.starts_with("libcudnn_ops") &&
                       !name.starts_with("libcudnn_graph");
  Version in_binary = is_mute ? Version() : version_in_binary(file, family, in_soname);
  if (!in_binary.known() && family == Family::kCudnn) in_binary = of_spokesman();
  if (in_binary.known() && parent_family(family) == Family::kCudnn)
    return {in_binary, VersionSource::kBinary};

  SourcedVersion label = version_on_label(path, in_soname);
  if (!in_binary.known() && !label.number.known()) in_binary = of_spokesman();
  if (in_binary.known() && in_binary.truncated(2) != label.number.truncated(2))
    return {in_binary, VersionSource::kBinary};
  if (label.number.known()) return label;
  // The 1 in libcuda.so.1 is the version of the interface, not of the driver.
  if (family == Family::kDriver || !in_soname.known()) return {};
  return {in_soname, VersionSource::kSoname};
}

Version cuda_of_library(const std::string& path) {
  const auto read = [](const ElfFile& file) {
    return cuda_number_returned_by(file.symbol_bytes(
        {"cudnnGetCudartVersion", "cublasGetCudartVersion", "cublasLtGetCudartVersion"}));
  };
  const ElfFile file(path);
  const SharedObject library = file.describe();
  const Family family = family_of(library.soname, path);
  if (family != Family::kCudnn && parent_family(family) != Family::kCublas) return {};
  std::optional<uint32_t> number = read(file);
  if (!number) number = read(ElfFile(spokesman_of(path, library)));
  return cuda_version_from_number(static_cast<int>(number.value_or(0)));
}

std::vector<std::string> cudnn_sublibraries(const std::string& path) {
  // A cuDNN that has sub-libraries is only a dispatcher, so its main library is small.
  constexpr uint64_t kMaxBytes = 1 << 20;
  const ElfFile file(path);
  const ElfFile::Range constants = file.section(".rodata");
  std::string text(constants.bytes <= kMaxBytes ? constants.bytes : 0, '\0');
  if (!file.read_at(constants.offset, text.data(), text.size())) return {};
  const std::string suffix = ".so." + version_in_name(file.describe().soname).text();
  std::vector<std::string> parts;
  for (const std::string& word : split(text, std::string_view("\0", 1))) {
    if (word.starts_with("libcudnn_") && family_of(word) == Family::kCudnnPart)
      parts.push_back(std::string(library_stem(word)) + suffix);
  }
  return parts;
}

std::string_view library_stem(std::string_view name) {
  name = file_name(name);
  return name.substr(0, name.find(".so"));
}

Version cuda_version_from_number(int number) {
  return number <= 0 ? Version() : Version{{number / 1000, number % 1000 / 10}};
}

Version version_from_number(Family family, int number) {
  if (number < 1000) return {};
  if (family == Family::kCudart) return cuda_version_from_number(number);
  // cuBLAS gained a digit with 11.10.
  const int major_unit = number < 100000 ? 1000 : 10000;
  return {{number / major_unit, number % major_unit / 100, number % 100}};
}

Version cudnn_version_from_number(unsigned long number) {
  if (number < 1000 || number > 999999) return {};
  const int value = static_cast<int>(number);
  const int major_unit = value < 90000 ? 1000 : 10000;
  return {{value / major_unit, value % major_unit / 100, value % 100}};
}

}  // namespace tfguard
