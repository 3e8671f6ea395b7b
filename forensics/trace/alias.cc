#include "forensics/trace/alias.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>

#include "base/files.h"
#include "base/hash.h"
#include "forensics/trace/folder.h"

namespace tfguard {
namespace {

// Returns nullopt unless the file holds a key that only this user knows.
std::optional<std::string> read_private_key(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || status.st_uid != geteuid() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    return std::nullopt;
  const std::optional<std::string> key = read_file(path, sizeof(HashKey));
  return key && key->size() == sizeof(HashKey) ? key : std::nullopt;
}

std::string key_bytes() {
  std::string fresh = read_file("/dev/urandom", sizeof(HashKey)).value_or("");
  if (fresh.size() != sizeof(HashKey))
    throw std::runtime_error("--redact needs random numbers, but /dev/urandom cannot be read");
  // The key lies beside the default folder of traces and not in it, because users send that folder.
  const std::vector<std::string> places = {"HOME=" + variable("HOME"),
                                           "XDG_STATE_HOME=" + variable("XDG_STATE_HOME")};
  const std::string traces = TraceFolder::chosen_by(places).path;
  if (traces.empty()) return fresh;
  const std::string path = traces + ".key";
  if (!is_present(path) && make_trace_folder(folder_of(path)) == 0) {
    // If two commands race, the first link wins, and neither reads half a key.
    const std::string draft = fmt::format("{}.{}-{}", path, host_name(), getpid());
    const bool is_stored =
        write_file(draft, fresh, S_IRUSR | S_IWUSR) == 0 && link(draft.c_str(), path.c_str()) == 0;
    unlink(draft.c_str());
    if (is_stored) return fresh;
  }
  return read_private_key(path).value_or(fresh);
}

}  // namespace

std::string alias_of(std::string_view kind, std::string_view name) {
  static const HashKey key = [] {
    HashKey words{};
    key_bytes().copy(reinterpret_cast<char*>(words.data()), sizeof words);
    return words;
  }();
  return fmt::format("{}-{:08x}", kind, static_cast<uint32_t>(keyed_hash(key, name)));
}

}  // namespace tfguard
