// The version of a Python package, as PEP 440 defines it.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "base/version.h"

namespace tfguard {

class PackageVersion {
 public:
  PackageVersion() = default;
  // Text that breaks the rules is kept, and compares by the numbers that it starts with.
  PackageVersion(std::string text);
  PackageVersion(const char* text) : PackageVersion(std::string(text)) {}
  explicit PackageVersion(Version release);

  const std::string& text() const { return text_; }
  bool is_valid() const { return is_valid_; }
  int64_t epoch() const { return epoch_; }
  const Version& release() const { return release_; }  // 1.15.5 of 1.15.5rc1+nv22.01.
  bool is_prerelease() const { return pre_ || dev_; }
  bool is_postrelease() const { return post_.has_value(); }
  // Returns the local label with its plus sign, such as +cu118, or an empty string.
  std::string_view label() const;
  PackageVersion without_label() const;
  bool has_same_base(const PackageVersion& other) const;

  std::strong_ordering compare_without_labels(const PackageVersion& other) const;
  std::strong_ordering operator<=>(const PackageVersion& other) const;
  bool operator==(const PackageVersion& other) const { return std::is_eq(*this <=> other); }

 private:
  std::string text_;
  bool is_valid_ = false;
  int64_t epoch_ = 0;
  Version release_;
  std::optional<std::pair<int, int64_t>> pre_;  // 0 for alpha, 1 for beta, 2 for a candidate.
  std::optional<int64_t> post_;
  std::optional<int64_t> dev_;
  std::vector<std::pair<int64_t, std::string>> local_;  // A word has the number -1.
};

}  // namespace tfguard
