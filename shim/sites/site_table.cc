#include "shim/sites/site_table.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/hash.h"
#include "forensics/trace/label.h"
#include "shim/sites/key_index.h"

namespace tfguard {
namespace {

// A site's number is its place here, plus a multiple of kPlaces that grows when a place is reused.
constexpr uint32_t kPlaces = 32768;
constexpr size_t kMaxCandidates = 8;

// Only the places in use are ever paged in. Place 0 stays empty.
constinit std::array<Site, kPlaces> places;

struct Texts {
  std::vector<SiteText> by_place = {{}};
  std::unordered_map<uint64_t, uint32_t> places_by_hash;
  uint32_t clock_hand = 0;
  // One bit for the hash of each evicted site. A false match only makes a step unknown.
  std::vector<bool> evicted;
};

// Needs the session's lock. It is never destroyed, because calls still arrive during exit.
Texts& texts() {
  static auto* const all = new Texts;
  return *all;
}

uint64_t identity_of(const SiteText& text) {
  uint64_t hash = mixed(mixed(stable_hash(text.op), stable_hash(text.op_type)), text.is_backward);
  for (const SharedStack& stack : text.stacks)
    hash = mixed(
        hash, text.is_same_for_any_caller && stack->source ? hash_of(*stack->source) : stack->hash);
  return scrambled(hash);
}

std::vector<Frame> sources_of(const SiteText& text) {
  std::vector<Frame> sources;
  for (const SharedStack& stack : text.stacks) {
    if (stack->source && sources.size() < kMaxCandidates &&
        std::ranges::count(sources, *stack->source) == 0)
      sources.push_back(*stack->source);
  }
  return sources;
}

// Evicts the next site that has not been used since the previous pass, if the table is full.
uint32_t free_place() {
  Texts& all = texts();
  if (all.by_place.size() < kPlaces) {
    all.by_place.emplace_back();
    return all.by_place.size() - 1;
  }
  do {
    all.clock_hand = all.clock_hand % (kPlaces - 1) + 1;
  } while (places[all.clock_hand].was_used.exchange(false));
  const uint64_t identity = identity_of(all.by_place[all.clock_hand]);
  all.places_by_hash.erase(identity);
  all.evicted.resize(size_t{1} << 24);
  all.evicted[identity % all.evicted.size()] = true;
  return all.clock_hand;
}

LabelRecord label_for(SiteNumber number, const SiteText& text) {
  const std::vector<Frame> sources = sources_of(text);
  const Frame source = sources.size() == 1 ? sources.front() : Frame();
  return label_record(number, {text.op, text.op_type, source.function, source.file}, source.line,
                      text.is_backward);
}

}  // namespace

Site* site_numbered(SiteNumber number) {
  Site& site = places[number % kPlaces];
  if (number == 0 || site.number.load(std::memory_order_acquire) != number) return nullptr;
  if (!site.was_used.load(std::memory_order_relaxed))
    site.was_used.store(true, std::memory_order_relaxed);
  return &site;
}

Site& site_with(const Session& /*locked*/, SiteText text, const SiteTraits& traits) {
  Texts& all = texts();
  const uint64_t identity = identity_of(text);
  if (const auto known = all.places_by_hash.find(identity); known != all.places_by_hash.end())
    return places[known->second];

  const uint32_t place = free_place();
  Site& site = places[place];
  const SiteNumber old_number = site.number.exchange(0);
  const SiteNumber number = old_number == 0 ? place : old_number + kPlaces;
  site.has_lost_count = !all.evicted.empty() && all.evicted[identity % all.evicted.size()];
  site.kernels = site.runs = site.calls_in_step = 0;
  site.step_token = site.latest_ns = site.previous_ns = site.operand = site.last_operand =
      site.result = 0;
  site.traits = traits;
  site.label = label_for(number, text);
  all.by_place[place] = std::move(text);
  all.places_by_hash[identity] = place;
  site.number = number;
  return site;
}

const SiteText* text_of_site(const Session& /*locked*/, SiteNumber number) {
  return site_numbered(number) ? &texts().by_place[number % kPlaces] : nullptr;
}

std::vector<const Site*> scanned_sites_of(const Session& /*locked*/, std::string_view op_type) {
  std::vector<const Site*> found;
  for (size_t place = 1; place < texts().by_place.size(); ++place) {
    const SiteText& text = texts().by_place[place];
    if (places[place].result != 0 && !text.is_backward &&
        (text.op_type == op_type || text.op_type == "_Mkl" + std::string(op_type)))
      found.push_back(&places[place]);
  }
  return found;
}

CallSite describe_briefly(const Session& locked, SiteNumber number, Step step) {
  const SiteText* const text = text_of_site(locked, number);
  if (!text) return {};
  const auto id = static_cast<uint32_t>(identity_of(*text));
  return {{}, text->op, text->op_type, text->is_backward, step, sources_of(*text), {}, {}, id};
}

CallSite describe_in_full(const Session& locked, SiteNumber number, Step step) {
  CallSite site = describe_briefly(locked, number, step);
  const SiteText* const text = text_of_site(locked, number);
  if (!text) return site;
  site.why_unknown = text->why_unknown;
  if (site.sources.empty() && !text->stacks.empty() && site.why_unknown.empty())
    site.why_unknown = "every Python frame belongs to the framework";
  if (text->stacks.empty() || site.sources.size() > 1) return site;
  for (const auto& frame : text->stacks.back()->frames) site.stack.push_back(*frame);
  return site;
}

}  // namespace tfguard
