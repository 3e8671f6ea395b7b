// The closing line of a job, which says how much was checked.
#pragma once

#include "forensics/present/finding.h"

namespace tfguard {

// Returns text such as "6474 skipped by sampling".
std::string skipped_phrase(Skip why, uint64_t count);
// Returns text such as "1 error, 2 notes".
std::string tally_of(const Findings& findings);
// Returns text such as "1 error; 1204 of 1204 GEMMs checked". It says "no findings" only of a job
// that ended well.
std::string closing_line(const Findings& findings, const Facts& facts);

// Returns whether the job uses a GPU but loaded no cuBLAS, so cuBLAS may be linked statically.
bool may_hide_cublas(const Facts& facts);

// Returns the totals of the matrix products and convolutions that tfguard cannot check.
std::vector<FunctionTotals> calls_out_of_scope(const Activity& activity);

}  // namespace tfguard
