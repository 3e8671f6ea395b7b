// The page's charts. Each is empty if there is nothing to show.
#pragma once

#include "cli/report/markup.h"
#include "forensics/facts/facts.h"

namespace tfguard {

Html bad_output_chart(const Facts& facts);
// The last reading is the bad one.
Html loss_chart(const std::vector<Reading>& readings);

}  // namespace tfguard
