// When releases came out. A date is written as 2019-06-19, so that dates compare as text.
#pragma once

#include <string>

#include "base/version.h"
#include "loader/frameworks/framework_table.h"

namespace tfguard {

// Returns a day about a week after the series began, or an empty string for a recent one.
std::string date_of(FrameworkName framework, const Version& version);
// Returns the first series that came out after this day. It is unknown if there is none.
Version first_series_after(FrameworkName framework, const std::string& date);
// Returns a day by which the common packages had wheels for this Python.
std::string first_wheels_for(const Version& python);

std::string years_after(const std::string& date, int years);

}  // namespace tfguard
