// Runs another program, such as git or uv.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tfguard {

struct ToolEnd {
  bool is_success = false;
  std::string output;  // Both streams.
};

// The program gets no input, and ends with this process. `on_tick` is called every second or so.
ToolEnd run_tool(std::vector<std::string> command, const std::function<void()>& on_tick = {});

}  // namespace tfguard
