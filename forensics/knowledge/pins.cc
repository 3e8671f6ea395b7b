#include "forensics/knowledge/pins.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace tfguard {
namespace {

struct PinRow {
  FrameworkName framework;
  std::string_view below;
  std::string_view limit;
  Breaks breaks;
  std::string_view symptom = {};
  std::string_view since = {};
};

using enum Breaks;
using enum FrameworkName;

// From the release notes of protobuf 4.21, of NumPy 1.20, 1.24 and 2.0, of h5py 3.0 and of SciPy
// 1.13. The rows that break nothing keep pip to the versions of the framework's own time.
// clang-format off
constexpr PinRow kPins[] = {
  {kTensorFlow, "2.12", "protobuf<3.21", kImport, "not be created directly"},
  {kTensorFlow, "1.15", "numpy<1.17", kNothing},
  {kTensorFlow, "2.5", "numpy<1.20", kSomeJobs, "Cannot convert a symbolic Tensor"},
  {kTensorFlow, "2.6", "numpy<1.24", kImport, "module 'numpy' has no attribute"},
  {kTensorFlow, "2.12", "numpy<1.24", kNothing},
  {kTensorFlow, "2.18", "numpy<2", kImport, "_ARRAY_API"},
  {kTensorFlow, "2.22.2", "numpy<2.6", kImport, "'_tf_api_names'", "2.22"},
  {kTensorFlow, "2.4", "scipy<1.6", kNothing},
  {kTensorFlow, "2.12", "scipy<1.11", kNothing},
  {kTensorFlow, "2.18", "scipy<1.14", kNothing},
  {kTensorFlow, "2.5", "h5py<3", kSomeJobs, "'str' object has no attribute 'decode'"},
  {kTensorFlow, "1.14", "keras<2.2.5", kNothing},
  {kTensorFlow, "2.2", "keras<2.4", kMostJobs, "Keras requires TensorFlow 2.2"},
  {kTensorFlow, "2.6", "keras<2.5", kMostJobs, "module 'tensorflow.compat.v2"},
  {kTensorFlow, "2.7", "keras<2.7", kMostJobs, "Another metric with the same name", "2.6"},
  {kTensorFlow, "2.7", "tensorflow-estimator<2.7", kNothing, "", "2.6"},
  {kTensorFlow, "1.15", "gast<0.3", kNothing, "", "1.14"},
  {kPyTorch, "2.3", "numpy<2", kMostJobs, "Numpy is not available"},
  {kJax, "0.4.26", "numpy<2", kImport, "_ARRAY_API"},
  {kJax, "0.4.26", "nvidia-cudnn-cu11<9", kNothing, "", "0.4.25"},
  {kJax, "0.4.36", "nvidia-cuda-nvcc-cu12<12.9", kImport, "os.PathLike object, not NoneType", "0.4.35"},
  {kJax, "0.4.24", "scipy<1.13", kImport, "module 'scipy.linalg' has no attribute"},
};

struct Series {
  FrameworkName framework;
  std::string_view package;
  std::string_view since;
  std::string_view below;
  std::string_view bounds;  // {} stands for the framework's minor version plus `offset`.
  int offset = 0;
};

// scripts/resolve_plans.py checks that PyPI has these releases, and that they accept the framework.
constexpr Series kSeries[] = {
  {kPyTorch, "torchvision", "1.4", "2", "==0.{}.*", 1},
  {kPyTorch, "torchvision", "2", "2.14", "==0.{}.*", 15},
  {kPyTorch, "torchvision", "2.14", "3", ">=0.29"},
  {kPyTorch, "torchaudio", "1.4", "2", "==0.{}.*"},
  {kPyTorch, "torchaudio", "2", "2.11", "==2.{}.*"},
  {kPyTorch, "torchaudio", "2.11", "3", ">=2.11"},
  {kPyTorch, "torchtext", "1.4", "2", "==0.{}.*", 1},
  {kPyTorch, "torchtext", "2", "2.4", "==0.{}.*", 15},
  {kTensorFlow, "tensorflow-text", "1.15", "2", "==1.15.*"},
  {kTensorFlow, "tensorflow-text", "2", "3", "==2.{}.*"},
  {kTensorFlow, "tf-keras", "2.14", "3", "==2.{}.*"},
  {kTensorFlow, "tensorflow-addons", "2.0", "2.0.1", "==0.6.*"},
  {kTensorFlow, "tensorflow-addons", "2.1", "2.16", "==0.{}.*", 8},
  {kTensorFlow, "keras", "1", "2", "<2.4"},
  {kTensorFlow, "keras", "2", "2.2", ">=2.3,<2.4"},
  {kTensorFlow, "keras", "2.2", "2.6", ">=2.3,<2.5"},
  {kTensorFlow, "keras", "2.6", "2.16", "==2.{}.*"},
  {kTensorFlow, "keras", "2.16", "3", ">=3"},
};

struct PythonRow {
  std::string_view python;
  std::string_view wheels;
};

// The oldest and the newest releases on PyPI that have a wheel for each Python.
constexpr PythonRow kWheels[] = {
  {"2.7", "numpy<1.17 scipy<1.3 h5py<3"},
  {"3.6", "numpy>=1.11.3,<1.20 scipy>=0.18.1,<1.6 h5py>=2.6,<3.2"},
  {"3.7", "numpy>=1.14.5,<1.22 scipy>=1.1,<1.8 h5py>=2.8,<3.9"},
  {"3.8", "numpy>=1.17.3,<1.25 scipy>=1.3.2,<1.11 h5py>=2.9,<3.12"},
  {"3.9", "numpy>=1.19.3,<2.1 scipy>=1.5.4,<1.14 h5py>=3.0,<3.15"},
  {"3.10", "numpy>=1.21.2,<2.3 scipy>=1.7.2,<1.16 h5py>=3.6"},
  {"3.11", "numpy>=1.23.2,<2.5 scipy>=1.9.2,<1.18 h5py>=3.8"},
  {"3.12", "numpy>=1.26 scipy>=1.11.2 h5py>=3.10"},
  {"3.13", "numpy>=2.1 scipy>=1.14.1 h5py>=3.12"},
  {"3.14", "numpy>=2.3.2 scipy>=1.16.1 h5py>=3.15"},
};
// clang-format on

}  // namespace

std::vector<Pin> pins_for(FrameworkName framework, const PackageVersion& version) {
  // NVIDIA kept its TensorFlow 1.15 working with the packages of 2022.
  const Version& own = version.release();
  const Version age =
      has_any(version.label(), {"+nv22", "+nv23"}) ? std::max(own, Version{{2, 6}}) : own;
  struct Parsed {
    FrameworkName framework;
    Version since;
    Version below;
    Pin pin;
  };
  static const auto* const rows = [] {
    auto* const all = new std::vector<Parsed>;
    for (const PinRow& row : kPins)
      all->push_back({row.framework,
                      Version::parse(row.since),
                      Version::parse(row.below),
                      {requirement(row.limit), row.breaks, row.symptom}});
    return all;
  }();
  std::vector<Pin> pins;
  for (const Parsed& row : *rows) {
    if (row.framework == framework && own.known() && age < row.below && own >= row.since)
      pins.push_back(row.pin);
  }
  return pins;
}

std::vector<std::string> pin_symptoms_in(std::string_view message) {
  std::vector<std::string> found;
  for (const PinRow& row : kPins) {
    if (!row.symptom.empty() && has_any(message, {row.symptom})) found.emplace_back(row.symptom);
  }
  return found;
}

bool is_companion(std::string_view package, FrameworkName framework) {
  return package != "keras" && std::ranges::any_of(kSeries, [&](const Series& series) {
           return series.framework == framework && series.package == package;
         });
}

std::optional<Requirement> companion_for(std::string_view package, const PackageVersion& version) {
  const Version& framework = version.release();
  for (const Series& series : kSeries) {
    if (series.package == package && framework >= Version::parse(series.since) &&
        framework < Version::parse(series.below))
      return Requirement::parse(
          std::string(package) +
          fmt::format(fmt::runtime(series.bounds), framework.minor_part() + series.offset));
  }
  return std::nullopt;
}

bool must_fit(std::string_view package, FrameworkName framework) {
  const auto is_pinned = [&](const PinRow& row) {
    return row.framework == framework && row.limit.substr(0, row.limit.find('<')) == package;
  };
  return is_companion(package, framework) || std::ranges::any_of(kPins, is_pinned);
}

bool has_wheel(const Requirement& wanted, const Version& python) {
  const auto* const row = std::ranges::find(kWheels, python.text(), &PythonRow::python);
  if (row == std::end(kWheels)) return true;
  return std::ranges::all_of(requirements_in(row->wheels), [&](const Requirement& offered) {
    return offered.name != wanted.name || version_accepted_by({wanted, offered});
  });
}

}  // namespace tfguard
