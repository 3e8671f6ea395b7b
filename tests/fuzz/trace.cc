// A trace is mostly empty, so the input is its facts, then a NUL, then the start of each other
// part.

#include "cli/report/differences.h"
#include "cli/report/overview.h"
#include "forensics/rules/problem.h"
#include "forensics/trace/format.h"
#include "forensics/trace/redaction.h"
#include "forensics/trace/summary.h"
#include "tests/fuzz/input.h"

namespace tfguard {
namespace {

void lay_out(std::string_view input, const ScratchFile& file) {
  const std::string_view facts = input.substr(0, input.find('\0'));
  const std::string_view rest = input.substr(facts.size());
  TraceHeader header{};
  rest.substr(std::min<size_t>(rest.size(), 1))
      .copy(reinterpret_cast<char*>(&header.dropped_facts),
            sizeof header - offsetof(TraceHeader, dropped_facts));
  header.magic = kTraceMagic;
  header.format = kImageFormat;
  header.fact_bytes = static_cast<uint32_t>(facts.size());
  // Thousands of empty functions are slow, and tell little.
  if (input.size() % 101 != 0) header.functions %= 8;
  file.put(0, {reinterpret_cast<const char*>(&header), sizeof header});
  file.put(offsetof(TraceImage, facts), facts);
  for (const size_t part : {offsetof(TraceImage, functions), offsetof(TraceImage, call_counts),
                            offsetof(TraceImage, rings)})
    file.put(part, rest);
}

// One form for each input, since all of them together take far longer than the reader.
void report_in(size_t form, const Trace& trace) {
  const ProcessReport process{present(trace.facts, diagnose(trace.facts)), trace};
  Overview overview;
  Sighting sighting = sighting_of(process);
  overview.add(sighting);
  sighting.process.job += "2";
  static_cast<ProcessSummary&>(sighting) =
      decode_summary(encode_summary(sighting)).value_or(sighting);
  overview.add(sighting);
  if (form == 0) process_lines(process, Depth::kFull);
  if (form == 1) overview_lines(overview, Depth::kFull);
  if (form == 2) JsonReport(1).render(process);
  if (form == 3) report_html(overview, {{0, process}}, true);
  if (form == 4) Timeline().add(process);
  if (form == 5) Side().add(process);
}

}  // namespace
}  // namespace tfguard

FUZZ_TARGET {
  const ScratchFile file(sizeof(tfguard::TraceImage));
  tfguard::lay_out(input, file);
  try {
    tfguard::Trace trace = tfguard::read_trace(file.path());
    if (input.size() % 7 == 0) tfguard::redact(trace);
    tfguard::report_in(input.size() % 6, trace);
  } catch (const tfguard::UnreadableTrace&) {
    return;
  }
}
