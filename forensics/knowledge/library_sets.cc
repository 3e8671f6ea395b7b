#include "forensics/knowledge/library_sets.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "forensics/knowledge/wheel_table.h"

namespace tfguard {
namespace {

struct Toolkit {
  std::string_view cuda;
  std::string_view cublas;
  std::string_view cufft;
  std::string_view code;
  std::string_view cudnns;  // The versions that conda has for this toolkit, the best known first.
};

// clang-format off
// From conda-forge's index, which starts at CUDA 9.2. The first three rows are in conda's default
// channel, and come from users' reports.
constexpr Toolkit kToolkits[] = {
  {"8.0",  "8.0",   "8.0",  "sm_30 sm_35 sm_50 sm_60 compute_60/5.0", "6.0.21 7.0.5 7.1.3"},
  {"9.0",  "9.0",   "9.0",  "sm_30 sm_35 sm_50 sm_60 sm_70 compute_70/6.0", "7.1.2 7.6.5"},
  {"9.1",  "9.1",   "9.1",  "sm_30 sm_35 sm_50 sm_60 sm_70 compute_70/6.1", "7.1.3"},
  {"9.2",  "9.2",   "9.2",  "sm_30 sm_35 sm_50 sm_60 sm_70 compute_70/6.2", "7.6.5"},
  {"10.0", "10.0",  "10.0", "sm_30 sm_35 sm_50 sm_60 sm_70 sm_75 compute_70/6.3", "7.6.5"},
  {"10.1", "10.2",  "10.1", "sm_30 sm_35 sm_50 sm_60 sm_70 sm_75 compute_70/6.4", "7.6.5"},
  {"10.2", "10.2",  "10.1", "sm_30 sm_35 sm_50 sm_60 sm_70 sm_75 compute_70/6.5", "8.1.0 7.6.5"},
  {"11.0", "11.2",  "10.2", "sm_35 sm_50 sm_60 sm_70 sm_75 sm_80 compute_80/7.0", "8.9.7 8.2.1"},
  {"11.2", "11.4",  "10.4", "sm_35 sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 compute_86/7.2", "8.9.7 8.2.1"},
  {"11.8", "11.11", "10.9", "sm_35 sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90 compute_90/7.8", "8.9.7 8.2.1"},
};

// Read from conda-forge's files. Each row holds up to the next one.
constexpr std::pair<std::string_view, std::string_view> kCondaCudnnCode[] = {
  {"6.0", "sm_30 sm_35 sm_50 sm_60 compute_60/5.0"},
  {"7.0", "sm_30 sm_35 sm_50 sm_60 sm_70 compute_70/6.0"},
  {"8.0", "sm_35 sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 compute_86/7.3"},
  {"8.9", "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90 compute_90/7.8"},
};
// clang-format on

// From CUDA 11.1 on, the libraries keep their sonames within a major version.
bool can_stand_in(const Version& toolkit, const Version& wanted) {
  if (!wanted.has_minor()) return toolkit.major_part() == wanted.major_part();
  return toolkit == wanted || (wanted.at_least(11, 1) && toolkit > wanted);
}

LibraryBuild conda_cudnn(const Version& version) {
  std::string_view code;
  for (const auto& row : kCondaCudnnCode) {
    if (Version::parse(row.first) <= version) code = row.second;
  }
  return {Family::kCudnn, version, gpu_code_from(code)};
}

std::string conda_request(const CudnnRange& range, const Version& chosen, bool is_newest) {
  const Version& compiled = range.compiled.number;
  if (range.needs_same_minor || !is_newest) return "cudnn=" + chosen.truncated(2).text();
  return fmt::format("cudnn>={},<{}", compiled.truncated(2).text(), compiled.major_part() + 1);
}

// Each row has the start of the libraries' names, and the middle part of their wheel's name.
constexpr std::pair<std::string_view, std::string_view> kWheelNames[] = {
    {"libcudart", "cuda-runtime"},   {"libcublas", "cublas"},     {"libcudnn", "cudnn"},
    {"libcufft", "cufft"},           {"libcurand", "curand"},     {"libcusolver", "cusolver"},
    {"libcusparseLt", "cusparselt"}, {"libcusparse", "cusparse"}, {"libnccl", "nccl"},
    {"libnvrtc", "cuda-nvrtc"},      {"libcupti", "cuda-cupti"},  {"libnvJitLink", "nvjitlink"},
    {"libnvToolsExt", "nvtx"},       {"libcufile", "cufile"},     {"libnvshmem", "nvshmem"}};

}  // namespace

LibraryBuild cufft_of(const Version& cuda) {
  LibraryBuild build{Family::kCufft, {}};
  for (const Toolkit& toolkit : kToolkits) {
    if (Version::parse(toolkit.cuda) <= cuda) build.version = Version::parse(toolkit.cufft);
  }
  return build;
}

// The wheel for CUDA 11 is the oldest. Its ptxas also compiles the PTX of CUDA 10.
Requirement xla_tools_for(const Version& cuda) {
  const int major = std::max(cuda.major_part(), 11);
  return requirement(major < 13 ? fmt::format("nvidia-cuda-nvcc-cu{}", major)
                                : fmt::format("nvidia-cuda-nvcc=={}.*", major));
}

const LibraryBuild* LibrarySet::find(Family family) const {
  const auto found = std::ranges::find(libraries, family, &LibraryBuild::family);
  return found == libraries.end() ? nullptr : &*found;
}

bool LibrarySet::holds(std::string_view soname) const {
  const Version suffix = version_in_name(soname);
  if (parent_family(family_of(soname)) == Family::kCudnn) {
    const LibraryBuild* cudnn = find(Family::kCudnn);
    return cudnn && (!suffix.known() || suffix.major_part() == cudnn->version.major_part());
  }
  const Version own = cuda_of_soname(soname);
  // CUDA 10.1 and 10.2 share libcublas.so.10.
  if (own.known() && suffix == Version{{10}})
    return cuda.major_part() == 10 && cuda.at_least(10, 1);
  return is_from_toolkit(soname) && cuda.truncated(own.parts.size()) == own;
}

bool is_from_toolkit(std::string_view soname) {
  return std::ranges::any_of(
      kWheelNames, [&](const auto& row) { return file_name(soname).starts_with(row.first); });
}

WheelPlace wheel_of(std::string_view soname, const Version& cuda) {
  for (const auto& [start, part] : kWheelNames) {
    if (!file_name(soname).starts_with(start)) continue;
    // From CUDA 13 on, the toolkit's own libraries share a folder and have no suffix.
    const bool is_separate =
        part == "cudnn" || part == "nccl" || part == "cusparselt" || part == "nvshmem";
    if (cuda.at_least(13, 0) && !is_separate)
      return {fmt::format("nvidia-{}", part), fmt::format("nvidia/cu{}/lib", cuda.major_part())};
    std::string folder = fmt::format("nvidia/{}/lib", part);
    std::ranges::replace(folder, '-', '_');
    return {fmt::format("nvidia-{}-cu{}", part, cuda.major_part()), folder};
  }
  return {};
}

std::vector<WheelChoice> wheels_for(const Release& release, Family family, const Version& glibc) {
  const std::string name = wheel_of(stem_of(family), release.cuda).package;
  const auto stated = std::ranges::find(release.requirements, name, &Requirement::name);
  Requirement wanted = stated == release.requirements.end() ? Requirement{name, {}, ""} : *stated;
  if (wanted.bounds.empty() && family == Family::kCudnn && release.cudnn.known()) {
    wanted.bounds = {{Comparison::kAtLeast, release.cudnn.text()},
                     {Comparison::kBelow, std::to_string(release.cudnn.major_part() + 1)}};
  }
  std::vector<WheelChoice> choices;
  Version next;
  for (auto row = library_wheels().rbegin(); row != library_wheels().rend(); ++row) {
    if (row->package != name) continue;
    const bool is_oldest = row + 1 == library_wheels().rend() || row[1].package != name;
    Requirement span{name, {}, ""};
    if (!is_oldest)
      span.bounds.push_back(
          {Comparison::kAtLeast, Version::parse(row->version).truncated(2).text()});
    if (next.known()) span.bounds.push_back({Comparison::kBelow, next.text()});
    next = Version::parse(row->version).truncated(2);
    const std::optional<PackageVersion> highest = version_accepted_by({wanted, span});
    if (!highest || (glibc.known() && glibc < Version::parse(row->glibc))) continue;
    const PackageVersion listed{std::string(row->version)};
    const PackageVersion& version = wanted.accepts(listed) ? listed : *highest;
    choices.push_back({{family, version.release().truncated(3), gpu_code_from(row->code)},
                       version,
                       choices.empty() ? wanted : tightest({wanted, span})});
  }
  return choices;
}

std::vector<LibrarySet> toolkits_for(const Version& cuda, const CudnnRange& cudnn) {
  std::vector<LibrarySet> sets;
  for (const Toolkit& toolkit : kToolkits) {
    const Version own = Version::parse(toolkit.cuda);
    if (own.major_part() != cuda.major_part() || !can_stand_in(own, cuda)) continue;
    const LibrarySet without_cudnn{
        own,
        {{Family::kCublas, Version::parse(toolkit.cublas), gpu_code_from(toolkit.code)},
         cufft_of(own)},
        {"cudatoolkit=" + own.text()}};
    // The newest toolkit of a major version serves the most GPUs.
    auto place = cuda.has_minor() ? sets.end() : sets.begin();
    if (!cudnn.compiled.number.known()) {
      sets.insert(place, without_cudnn);
      continue;
    }
    const std::vector<std::string> offered = split(toolkit.cudnns, " ");
    for (const std::string& text : offered) {
      const Version version = Version::parse(text);
      if (!cudnn.accepts(version)) continue;
      place = sets.insert(place, without_cudnn);
      LibrarySet& set = *place++;
      set.libraries.push_back(conda_cudnn(version));
      const bool is_newest = std::ranges::none_of(offered, [&](const std::string& other) {
        return Version::parse(other) > version && cudnn.accepts(Version::parse(other));
      });
      set.packages.push_back(conda_request(cudnn, version, is_newest));
    }
  }
  return sets;
}

std::vector<LibrarySet> libraries_with(const Release& release, const Version& glibc) {
  const LibrarySet fixed{release.cuda, {cufft_of(release.cuda)}};
  if (release.supply != Supply::kWheels) return {fixed};
  const std::vector<WheelChoice> cublas = wheels_for(release, Family::kCublas, glibc);
  std::vector<LibrarySet> sets;
  for (const WheelChoice& cudnn : wheels_for(release, Family::kCudnn, glibc)) {
    if (cublas.empty()) break;
    const bool is_pips_choice = sets.empty();
    LibrarySet& set = sets.emplace_back(fixed);
    set.libraries.insert(set.libraries.end(), {cublas.front().build, cudnn.build});
    if (!is_pips_choice) set.limits = {cudnn.request};
  }
  return sets;
}

std::vector<LibrarySet> libraries_for(const Release& release, const Version& glibc) {
  return release.supply == Supply::kToolkit ? toolkits_for(release.cuda, CudnnRange::of(release))
                                            : libraries_with(release, glibc);
}

Version cuda_of_soname(std::string_view soname) {
  Version suffix = version_in_name(soname);
  const Family family = parent_family(family_of(soname));
  if (family == Family::kNone || family == Family::kDriver || family == Family::kCudnn ||
      family == Family::kNccl)
    return {};
  // Up to CUDA 10.0, every library had the toolkit's version in its name.
  if (suffix.has_minor()) return suffix.at_least(11, 0) ? suffix.truncated(1) : suffix.truncated(2);
  if (family == Family::kCublas && suffix == Version{{10}}) return {{10, 2}};
  const bool follows_toolkit = family == Family::kCudart || family == Family::kCublas ||
                               family == Family::kCupti || family == Family::kNvrtc;
  return follows_toolkit ? suffix : Version();
}

}  // namespace tfguard
