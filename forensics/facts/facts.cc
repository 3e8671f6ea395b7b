#include "forensics/facts/facts.h"

#include <algorithm>

namespace tfguard {
namespace {

void store(Facts& facts, Process process) { facts.process = std::move(process); }
void store(Facts& facts, Framework framework) { facts.framework = std::move(framework); }
void store(Facts& facts, Driver driver) { facts.driver = std::move(driver); }
void store(Facts& facts, BadGemm bad) { facts.bad_gemms.push_back(std::move(bad)); }
void store(Facts& facts, Obstacle obstacle) { facts.obstacles.push_back(std::move(obstacle)); }
void store(Facts& facts, GpuCode code) { facts.gpu_code.push_back(std::move(code)); }
void store(Facts& facts, Shortage shortage) { facts.shortage = std::move(shortage); }
void store(Facts& facts, StartFailure failure) {
  facts.start_failures.push_back(std::move(failure));
}
void store(Facts& facts, Ending ending) { facts.ending = std::move(ending); }

void store(Facts& facts, Library library) {
  const auto earlier = std::find_if(facts.libraries.begin(), facts.libraries.end(),
                                    [&](const Library& other) { return other.id == library.id; });
  (earlier == facts.libraries.end() ? facts.libraries.emplace_back() : *earlier) =
      std::move(library);
}

}  // namespace

void Facts::add(Fact fact) {
  std::visit([this](auto& value) { store(*this, std::move(value)); }, fact);
}

std::vector<Fact> Facts::inheritable() const {
  std::vector<Fact> facts(libraries.begin(), libraries.end());
  if (framework) facts.emplace_back(*framework);
  if (driver.cuda.known()) facts.emplace_back(driver);
  if (shortage) facts.emplace_back(*shortage);
  facts.insert(facts.end(), gpu_code.begin(), gpu_code.end());
  return facts;
}

const Library* Facts::library(uint32_t id) const {
  const auto found = std::find_if(libraries.begin(), libraries.end(),
                                  [id](const Library& library) { return library.id == id; });
  return found == libraries.end() ? nullptr : &*found;
}

std::string Facts::variable(const std::string& name) const {
  const auto found = process.environment.find(name);
  return found == process.environment.end() ? "" : found->second;
}

uint64_t Facts::occurrences(const BadGemm& bad) const {
  const uint64_t tallied = bad.tally < activity.tallies.size() ? activity.tallies[bad.tally] : 0;
  return std::max<uint64_t>(tallied, 1);
}

}  // namespace tfguard
