// Whole outputs are kept in tests/snapshots, so that a change of wording is seen and read.
#pragma once

#include <filesystem>
#include <fstream>

#include "tests/support/job_test.h"

namespace tfguard::test {

// With UPDATE_SNAPSHOTS=1, this stores the text instead.
inline void expect_snapshot(const std::string& name, const std::string& text) {
  const std::string file = SOURCE_FOLDER "/tests/snapshots/" + name + ".txt";
  if (std::getenv("UPDATE_SNAPSHOTS")) {
    std::filesystem::create_directories(folder_of(file));
    std::ofstream(file) << text;
  }
  EXPECT_EQ(read_file(file).value_or(""), text)
      << "If the change is wanted, run with UPDATE_SNAPSHOTS=1, and read the diff of " << file;
}

// Gives each of these members of a report's first process a line, or a line for each element.
inline std::string json_lines(const std::string& report, const Words& keys) {
  const auto process = nlohmann::ordered_json::parse(report).at("processes").at(0);
  std::string text;
  for (const std::string& key : keys) {
    const auto& value = process.at(key);
    for (const auto& part : value.is_array() ? value : nlohmann::ordered_json::array({value}))
      text += key + ": " + part.dump() + "\n";
  }
  return text;
}

}  // namespace tfguard::test
