#pragma once

// The parts of a report's JSON, which the exports share.

#include "cli/report/cards.h"
#include "cli/report/jobs.h"
#include "forensics/present/phrases.h"

namespace tfguard {

constexpr int kSchema = 1;

std::string iso_time(int64_t unix_ns);

OrderedJson job_json(const Job& job);
OrderedJson suspects_json(const Cards& cards);
OrderedJson identity_json(const Trace& trace);
OrderedJson framework_json(const Framework& framework);
OrderedJson device_json(const Device& device);
OrderedJson library_json(const Facts& facts, const Library& library);
OrderedJson finding_json(const Facts& facts, const Finding& finding);
OrderedJson functions_json(const Facts& facts);
OrderedJson coverage_json(const Facts& facts);
OrderedJson call_json(const Facts& facts, const Call& call);

// Serialises `json`. Invalid UTF-8 becomes U+FFFD, and control characters are escaped so that a
// terminal does not interpret them.
std::string dumped(const OrderedJson& json, int indent = -1);

}  // namespace tfguard
