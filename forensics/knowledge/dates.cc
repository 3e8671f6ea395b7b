#include "forensics/knowledge/dates.h"

#include "base/files.h"

namespace tfguard {
namespace {

// Each entry has a series and its day, oldest first.
constexpr std::string_view kTensorFlowDays =
    "0.0:2016-06-01 1.0:2017-02-22 1.1:2017-04-28 1.2:2017-06-22 1.3:2017-08-24 1.4:2017-11-09 "
    "1.5:2018-02-02 1.6:2018-03-07 1.7:2018-04-05 1.8:2018-05-04 1.9:2018-07-17 1.10:2018-08-15 "
    "1.11:2018-10-04 1.12:2018-11-13 1.13:2019-03-05 1.14:2019-06-26 1.15:2019-10-24 "
    "2.0:2019-10-24 2.1:2020-01-16 2.2:2020-05-14 2.3:2020-08-04 2.4:2020-12-22 2.5:2021-05-21 "
    "2.6:2021-08-19 2.7:2021-11-12 2.8:2022-02-10 2.9:2022-05-24 2.10:2022-09-14 2.11:2022-11-26 "
    "2.12:2023-03-30 2.13:2023-07-13 2.14:2023-10-04 2.15:2023-11-22 2.16:2024-03-16 "
    "2.17:2024-07-19 2.18:2024-11-01 2.19:2025-03-20 2.20:2025-08-21";
constexpr std::string_view kPyTorchDays =
    "1.4:2020-01-23 1.5:2020-04-29 1.6:2020-08-05 1.7:2020-11-04 1.8:2021-03-12 1.9:2021-06-23 "
    "1.10:2021-10-29 1.11:2022-03-18 1.12:2022-07-06 1.13:2022-11-05 2.0:2023-03-23 "
    "2.1:2023-10-12 2.2:2024-02-07 2.3:2024-05-02 2.4:2024-08-01 2.5:2024-10-25 2.6:2025-02-06 "
    "2.7:2025-05-01 2.8:2025-08-14 2.9:2025-10-23";
constexpr std::string_view kPythonDays =
    "2.7:2016-06-01 3.6:2017-04-01 3.7:2018-10-01 3.8:2020-01-15 3.9:2021-02-01 3.10:2022-02-01 "
    "3.11:2023-02-01 3.12:2024-02-01 3.13:2025-02-01 3.14:2026-02-01";

std::string_view table_of(FrameworkName framework) {
  switch (framework) {
    case FrameworkName::kTensorFlow:
      return kTensorFlowDays;
    case FrameworkName::kPyTorch:
      return kPyTorchDays;
    case FrameworkName::kJax:
      break;  // One of its series lasted for two years.
  }
  return "";
}

std::string day_in(std::string_view table, const Version& version) {
  for (const std::string& entry : split(table, " ")) {
    if (Version::parse(entry) == version.truncated(2)) return entry.substr(entry.find(':') + 1);
  }
  return "";
}

}  // namespace

std::string date_of(FrameworkName framework, const Version& version) {
  return day_in(table_of(framework), version);
}

Version first_series_after(FrameworkName framework, const std::string& date) {
  for (const std::string& entry : split(table_of(framework), " ")) {
    if (entry.substr(entry.find(':') + 1) > date) return Version::parse(entry);
  }
  return {};
}

std::string first_wheels_for(const Version& python) { return day_in(kPythonDays, python); }

// Only a leap year has the 29th of February.
std::string years_after(const std::string& date, int years) {
  return std::to_string(std::stoi(date) + years) +
         (date.ends_with("02-29") ? "-02-28" : date.substr(date.find('-')));
}

}  // namespace tfguard
