#include "cli/signal_witness.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"

namespace tfguard {
namespace {

// A pattern for pkill must select the witness if it selects the job, but not if it selects only
// tfguard.
void take_name_after(const std::vector<std::string>& command) {
  prctl(PR_SET_NAME, "signal-witness");
  std::string title = "(signals)";
  for (const std::string& word : command) title += " " + word;
  const size_t room = read_file("/proc/self/cmdline").value_or("").size();
  if (room == 0) return;
  std::fill_n(program_invocation_name, room, '\0');
  title.copy(program_invocation_name, room - 1);
}

}  // namespace

SignalWitness::SignalWitness(Group group, const std::vector<std::string>& command)
    : latest_(static_cast<Sightings*>(mmap(nullptr, sizeof(Sightings), PROT_READ | PROT_WRITE,
                                           MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  const pid_t parent = getpid();
  if (latest_ != MAP_FAILED) pid_ = fork();
  if (pid_ != 0) return;
  die_with(parent);
  if (group == Group::kItsOwn) setpgid(0, 0);
  take_name_after(command);
  watch();
}

SignalWitness::~SignalWitness() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  if (latest_ != MAP_FAILED) munmap(latest_, sizeof(Sightings));
}

void SignalWitness::watch() {
  sigset_t all;
  sigfillset(&all);
  while (true) {
    if (const int signal = sigwaitinfo(&all, nullptr); signal > 0)
      (*latest_)[signal] = Clock::now();
  }
}

void die_with(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) raise(SIGKILL);
}

}  // namespace tfguard
