// A finding is a problem in words and in JSON, with its fixes.
#pragma once

#include "forensics/plan/plan.h"
#include "forensics/present/fix.h"
#include "forensics/present/phrases.h"

namespace tfguard {

struct Finding : Problem {
  std::string summary = {};
  std::vector<Detail> details = {};
  OrderedJson evidence = OrderedJson::object();
  std::vector<Fix> fixes = {};

  // A verdict is made of these.
  std::string gist = {};  // What is wrong, in the user's terms.
  std::string why = {};
  std::string next = {};  // What to do, where no command says it.
  std::optional<Frame> source = {};
};

using Findings = std::vector<Finding>;

Finding finding_for(const Facts& facts, const Problem& problem);

Lines finding_lines(const Finding& finding);
Lines fix_lines(const Fix& fix);
// The HTML page uses these parts of a finding's lines.
std::string hedged(const std::string& text, Confidence confidence);
Detail cause_detail(Id cause);
std::vector<Detail> all_details(const Finding& finding);
std::string note_of(const Fix& fix);

}  // namespace tfguard
