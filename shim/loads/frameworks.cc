#include "shim/loads/frameworks.h"

#include <algorithm>

#include "base/files.h"
#include "forensics/present/phrases.h"

namespace tfguard {
namespace {

// The session's lock guards this.
std::vector<Framework>& imported() {
  static auto* const all = new std::vector<Framework>;
  return *all;
}

bool owns(const Framework& framework, const std::string& file) {
  return framework.holds(file) || std::ranges::count(framework.kernel_files, file) != 0;
}

// Until one uses the GPU, the rules cover TensorFlow best. Of the others, the one that needs the
// newest cuDNN is most likely to fail, because all share the cuDNN that loads first.
bool matters_more(const Framework& a, const Framework& b) {
  return !b.is_tensorflow() &&
         (a.is_tensorflow() || a.cudnn.number.truncated(2) > b.cudnn.number.truncated(2));
}

}  // namespace

bool note_framework(Session& session, const std::string& library_path) {
  const std::string path = real_path(library_path);
  if (std::ranges::any_of(imported(), [&](const Framework& one) { return one.holds(path); }))
    return false;
  const Framework framework = read_framework(library_path);
  if (std::ranges::count(imported(), framework.name, &Framework::name) != 0) return false;
  imported().push_back(framework);
  session.trace();
  const Facts& facts = session.facts();
  if (facts.framework) {
    session.record(OtherFramework{facts.framework->name});
    session.record(OtherFramework{framework.name});
  }
  if (!facts.framework || (!facts.has_used_gpu() && matters_more(framework, *facts.framework)))
    session.record(framework);
  session.log().write(LogLevel::kInfo, {framework_line(framework)});
  return true;
}

void note_gpu_user(Session& session, const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    const auto user = std::ranges::find_if(
        imported(), [path = real_path(file)](const Framework& one) { return owns(one, path); });
    if (user == imported().end()) continue;
    if (user->name == session.facts().framework->name) return;
    session.record(*user);
    return session.record_gpu_code();
  }
}

}  // namespace tfguard
