#pragma once

#include "loader/files.h"
#include "tests/support/job_test.h"

namespace tfguard::test {

// A path within what tests/real/install has installed.
inline std::string stack(const std::string& relative) {
  const char* stacks = std::getenv("REAL_STACKS");
  if (!stacks || !is_folder(stacks))
    throw std::runtime_error("run these tests with scripts/test --real");
  return real_path(stacks) + "/" + relative;
}

class RealTest : public JobTest {
 protected:
  RealTest() {
    env["NO_GCE_CHECK"] = "true";
    env["PYTHONDONTWRITEBYTECODE"] = "1";
    env["LD_LIBRARY_PATH"] = "";
  }

  static Words python_job(const std::string& python, const std::string& task) {
    return {stack(python), SOURCE_FOLDER "/tests/real/job.py", task};
  }
};

}  // namespace tfguard::test
