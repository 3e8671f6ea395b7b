#include "forensics/knowledge/drivers.h"

namespace tfguard {
namespace {

struct DriverRow {
  int series;
  std::string_view cuda;
  std::string_view ptx;
};

struct GenerationRow {
  int gpu;
  std::string_view first_cuda;
  std::string_view last_cuda;
  std::string_view first_cublas;
  std::string_view first_cudnn;
};

// clang-format off
// The driver that shipped with each toolkit, from the CUDA Toolkit's release notes, and the newest
// PTX that it compiles, from the release history in the PTX manual.
constexpr DriverRow kDrivers[] = {
  {367, "8.0", "5.0"},  {384, "9.0", "6.0"},  {390, "9.1", "6.1"},  {396, "9.2", "6.2"},
  {410, "10.0", "6.3"}, {418, "10.1", "6.4"}, {440, "10.2", "6.5"}, {450, "11.0", "7.0"},
  {455, "11.1", "7.1"}, {460, "11.2", "7.2"}, {465, "11.3", "7.3"}, {470, "11.4", "7.4"},
  {495, "11.5", "7.5"}, {510, "11.6", "7.6"}, {515, "11.7", "7.7"}, {520, "11.8", "7.8"},
  {525, "12.0", "8.0"}, {530, "12.1", "8.1"}, {535, "12.2", "8.2"}, {545, "12.3", "8.3"},
  {550, "12.4", "8.4"}, {555, "12.5", "8.5"}, {560, "12.6", "8.5"}, {570, "12.8", "8.7"},
  {575, "12.9", "8.8"}, {580, "13.0", "9.0"}, {590, "13.1", "9.1"}, {595, "13.2", "9.2"},
};

// From the same release notes, and from cuDNN's support matrices. A row holds up to the next one.
// The drivers 470 and 580 are the last for Kepler, and for Maxwell to Volta.
constexpr GenerationRow kGenerations[] = {
  {0,   "8.0",  "11.4", "",      ""},
  {50,  "8.0",  "13.0", "",      ""},
  {60,  "8.0",  "13.0", "8.0",   "5.0"},
  {70,  "9.0",  "13.0", "9.0",   "7.0"},
  {75,  "10.0", "",     "9.0",   "7.0"},
  {80,  "11.0", "",     "11.0",  "8.0"},
  {86,  "11.1", "",     "11.0",  "8.0"},
  {89,  "11.8", "",     "11.0",  "8.0"},
  {90,  "11.8", "",     "11.11", "8.6"},
  {100, "12.8", "",     "12.8",  "9.7"},
  {103, "12.9", "",     "12.8",  "9.7"},
  {110, "13.0", "",     "13.0",  "9.12"},
  {120, "12.8", "",     "12.8",  "9.7"},
  {121, "12.9", "",     "12.8",  "9.7"},
};
// clang-format on

constexpr const DriverRow& kLatestDriver = kDrivers[std::size(kDrivers) - 1];

}  // namespace

// From CUDA 11 on, a driver supports every minor version within its major version of CUDA.
bool driver_runs(const Version& driver, const Version& cuda) {
  return driver.at_least(cuda.major_part(), cuda.at_least(11, 0) ? 0 : cuda.minor_part());
}

bool is_too_new_for_driver(const Facts& facts, const Version& cuda) {
  return cuda.known() && facts.driver.cuda.known() && !driver_runs(facts.driver.cuda, cuda);
}

bool is_compat_driver(const std::string& path) { return path.find("/compat") != std::string::npos; }

Version cuda_of_driver(const Version& driver) {
  Version cuda;
  for (const DriverRow& row : kDrivers) {
    if (row.series <= driver.major_part()) cuda = Version::parse(row.cuda);
  }
  return cuda;
}

Version driver_cuda_of(const Facts& facts) {
  if (facts.driver.cuda.known()) return facts.driver.cuda;
  for (const StartFailure& failure : facts.start_failures) {
    if (failure.driver_cuda.known()) return failure.driver_cuda;
  }
  const Library* driver = facts.loaded(Family::kDriver);
  return cuda_of_driver(facts.process.kernel_module.known() || !driver ? facts.process.kernel_module
                                                                       : driver->version.number);
}

std::optional<int> first_driver_for(const Version& cuda) {
  for (const DriverRow& row : kDrivers) {
    if (Version::parse(row.cuda) >= cuda.truncated(2)) return row.series;
  }
  return std::nullopt;
}

Version first_cuda_for_ptx(const Version& ptx) {
  for (const DriverRow& row : kDrivers) {
    if (Version::parse(row.ptx) >= ptx) return Version::parse(row.cuda);
  }
  return Version::parse(kLatestDriver.cuda);
}

Generation generation_of(int gpu) {
  const GenerationRow* own = kGenerations;
  for (const GenerationRow& row : kGenerations) {
    if (row.gpu <= gpu) own = &row;
  }
  return {Version::parse(own->first_cuda),
          Version::parse(own->last_cuda.empty() ? kLatestDriver.cuda : own->last_cuda),
          Version::parse(own->first_cublas), Version::parse(own->first_cudnn)};
}

}  // namespace tfguard
