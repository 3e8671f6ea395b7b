// The report on a set of traces, whose overview has been built.
#pragma once

#include "cli/traces.h"

namespace tfguard {

Lines report_lines(const TraceSet& traces, Depth depth);
std::string report_page(const TraceSet& traces);

}  // namespace tfguard
