#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace tfguard::test {

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

struct Outcome {
  int status = 0;  // As a shell gives it: 128 plus the signal for a killed process.
  std::string out;
  std::string err;
};

// A process with exactly the environment given, which is killed if it outlives this object.
class Child {
 public:
  Child(const Words& command, const Environment& environment, const std::string& folder);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // False if the process ends, or a minute passes, before it prints `text` to either stream.
  bool wait_for_output(const std::string& text) const;
  Outcome so_far() const;
  void signal(int number) const;
  Outcome wait();

 private:
  pid_t pid_ = 0;
  int out_;
  int err_;
};

}  // namespace tfguard::test
