#include "forensics/findings/releases.h"

#include <string_view>

namespace tfguard {
namespace {

struct OfficialBuild {
  std::string_view first_release;
  std::string_view last_release;
  std::string_view cuda;
  std::string_view cudnn;
  std::string_view source;
};

constexpr OfficialBuild kOfficialBuilds[] = {
    {"1.4", "1.4", "8.0", "6.0", "TensorFlow's table of tested builds; the minor is unverified"},
    {"1.5", "1.8", "9.0", "7.0", "read from the 1.7.0 and 1.8.0 wheels"},
    {"1.9", "1.12", "9.0", "7.1", "read from the 1.12.0 wheel"},
    {"1.13", "1.13", "10.0", "7.4", "TensorFlow's table of tested builds"},
    {"1.14", "1.14", "10.0", "7.3", "read from the 1.14.0 wheel; TensorFlow's table says 7.4"},
    {"1.15", "2.0", "10.0", "7.6", "read from the 1.15.5 wheel; TensorFlow's table says 7.4"},
    {"2.1", "2.3", "10.1", "7.6", "read from the 2.2.0 wheel"},
    {"2.4", "2.4", "11.0", "8.0", "read from the 2.4.4 wheel"},
    {"2.5", "2.11", "11.2", "8.1", "read from the 2.10.1 wheel"},
    {"2.12", "2.14", "11.8", "8.6", "read from the 2.14.0 wheel; TensorFlow's table says 8.7"},
    {"2.15", "2.15", "12.2", "8.9", "TensorFlow's table of tested builds"},
    {"2.16", "2.17", "12.3", "8.9", "TensorFlow's table of tested builds"},
    {"2.18", "2.21", "12.5", "9.3", "read from the 2.20.0 wheel"},
};

// A build for another CUDA or another cuDNN major is not the official one.
bool describes(const OfficialBuild& build, const Framework& framework) {
  const std::vector<int> release = Version::parse(framework.version).truncated(2).parts;
  return release >= Version::parse(build.first_release).parts &&
         release <= Version::parse(build.last_release).parts &&
         Version::parse(build.cuda).truncated(framework.cuda.parts.size()) == framework.cuda &&
         Version::parse(build.cudnn).major_part() == framework.cudnn.number.major_part();
}

}  // namespace

SourcedVersion compiled_cudnn(const Framework& framework) {
  if (framework.cudnn.number.has_minor()) return framework.cudnn;
  for (const OfficialBuild& build : kOfficialBuilds) {
    if (describes(build, framework)) return {Version::parse(build.cudnn), VersionSource::kTable};
  }
  return framework.cudnn;
}

// From stream_executor's cuda_dnn.cc at 1.7 and cudnn_version.cc at 1.15 and 2.6.
bool needs_same_cudnn_minor(const Framework& framework, const Version& compiled) {
  const Version release = Version::parse(framework.version);
  return compiled.major_part() < 7 || (release.has_minor() && !release.at_least(1, 8));
}

// Pinned, because the latest build needs CUDA 12.
Fix tensorflow_1_for_cuda_11() {
  return {
      "pip install nvidia-pyindex && pip install nvidia-tensorflow==1.15.5+nv22.01 'protobuf<3.21'",
      {},
      "in a new environment with Python 3.8; this is TensorFlow 1.15 built for CUDA 11, and needs "
      "no root"};
}

}  // namespace tfguard
