// For `tfguard run --fix`: applies a predicted plan that only changes variables, to this process's
// environment, from which the job inherits them. It says on stderr what it does.
#pragma once

#include <string>
#include <vector>

namespace tfguard {

// Does nothing unless `program` is a Python with one framework. Returns the applied shell lines.
std::vector<std::string> apply_predicted_plan(const std::string& program);

void show_how_to_keep(const std::vector<std::string>& applied);

}  // namespace tfguard
