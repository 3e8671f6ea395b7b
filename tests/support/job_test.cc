#include "tests/support/job_test.h"

#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "base/text.h"
#include "forensics/trace/stored_image.h"

namespace tfguard::test {
namespace {

std::map<std::string, void (*)(const Words&)>& jobs() {
  static std::map<std::string, void (*)(const Words&)> registry;
  return registry;
}

}  // namespace

bool register_job(const std::string& name, void (*job)(const Words&)) {
  return jobs().emplace(name, job).second;
}

std::string built(const std::string& relative) { return real_path(BUILD_FOLDER) + "/" + relative; }

std::string sim_path(const Words& folders) {
  std::string list;
  for (const std::string& folder : folders)
    list += (list.empty() ? "" : ":") + built("sim/" + folder);
  return list;
}

Words job(const std::string& name, const Words& arguments) {
  Words command = {this_executable(), "--job", name};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string image_of(const std::string& trace) {
  return {reinterpret_cast<const char*>(load_image(trace).image.get()), sizeof(TraceImage)};
}

size_t count_of(const std::string& part, const std::string& text) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::string without_verdicts(const std::string& log) {
  std::string rest;
  bool is_closed = false;
  bool is_skipping = false;
  for (const std::string& line : split(log, "\n")) {
    if (!line.starts_with("[tfguard]  "))
      is_skipping = is_closed && has_any(line, {"] error ", "] warning "});
    if (!is_skipping) rest += line + "\n";
    is_closed = has_any(line, {"; trace: ", "; no trace"});
  }
  return rest;
}

Words column(const Json& array, const std::string& key) {
  Words values;
  for (const Json& object : array)
    values.push_back(object.at(key).is_string() ? object[key].get<std::string>()
                                                : object[key].dump());
  return values;
}

Json row(const Json& array, const std::string& key, const std::string& value) {
  for (const Json& object : array) {
    if (object.at(key) == value) return object;
  }
  throw std::runtime_error("no " + key + " is " + value + " in " + array.dump(2));
}

JobTest::JobTest() : folder_(real_path(testing::TempDir()) + "/tfguard-test-XXXXXX") {
  if (!mkdtemp(folder_.data())) throw std::runtime_error("cannot make " + folder_);
  env = {{"PATH", std::getenv("PATH")},
         {"HOME", folder_},
         {"SLURM_CONF", "/dev/null"},  // Otherwise sacct looks for a cluster.
         {"TMPDIR", folder_},
         {"TFGUARD_DIR", path("traces")},
         {"LD_LIBRARY_PATH",
          sim_path({"driver-12.4", "cuda-11.2", "cuda-10.0", "cudnn-8.2.1", "cudnn-7.6.5"})}};
}

void JobTest::TearDown() { expect_redaction_to_keep_findings(); }

JobTest::~JobTest() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string JobTest::make_room_for(const std::string& relative) const {
  std::filesystem::create_directories(folder_of(path(relative)));
  std::filesystem::remove(path(relative));
  return path(relative);
}

std::string JobTest::write(const std::string& relative, const std::string& content) const {
  std::ofstream(make_room_for(relative), std::ios::binary) << content;
  return path(relative);
}

std::string JobTest::copy(const std::string& source, const std::string& relative) const {
  std::filesystem::copy_file(source, make_room_for(relative));
  return path(relative);
}

std::string JobTest::link(const std::string& target, const std::string& relative) const {
  std::filesystem::create_symlink(target, make_room_for(relative));
  return path(relative);
}

Outcome JobTest::run_unguarded(const Words& command) const {
  return Child(command, env, folder_).wait();
}

Environment JobTest::with_shim() const {
  Environment guarded = env;
  std::string& preloads = guarded["LD_PRELOAD"];
  if (preloads.find(shim()) == std::string::npos)
    preloads = preloads.empty() ? shim() : shim() + ":" + preloads;
  return guarded;
}

std::unique_ptr<Child> JobTest::start(const Words& command) const {
  expect_redaction_to_keep_findings();
  std::filesystem::remove_all(path("traces"));
  return std::make_unique<Child>(command, with_shim(), folder_);
}

Outcome JobTest::tfguard(const Words& arguments) const {
  Words command = {built("tfguard")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  Environment plain = env;
  if (arguments.empty() || arguments.front() != "run") plain.erase("LD_PRELOAD");
  return Child(command, plain, folder_).wait();
}

Json JobTest::processes() const {
  const Outcome outcome = tfguard({"report", "--json", path("traces")});
  if (outcome.status > 1) throw std::runtime_error(outcome.err);
  return Json::parse(outcome.out).at("processes");
}

Json JobTest::report() const {
  const Json all = processes();
  EXPECT_THAT(all, SizeIs(1));
  return all.at(0);
}

Words JobTest::complaints() const {
  Words ids;
  const Json process = processes().back();
  for (const Json& one : process["findings"]) {
    if (one["severity"] != "note") ids.push_back(one["id"]);
  }
  return ids;
}

void JobTest::expect_fix_to_cure(const std::string& id, const Words& command) {
  const Json fix = row(processes().back()["findings"], "id", id).at("fixes").at(0);
  EXPECT_EQ(fix["needs_root"], false);
  const auto expect_cured = [&](const Words& again) {
    const Outcome outcome = run(again);
    EXPECT_THAT(complaints(), IsEmpty()) << fix << outcome.err;
    EXPECT_THAT(column(processes().back()["findings"], "id"), Not(Contains(id))) << fix;
  };
  Words pasted = {"bash", "-ec", fix["text"].get<std::string>() + "; exec \"$@\"", "bash"};
  pasted.insert(pasted.end(), command.begin(), command.end());
  expect_cured(pasted);
  if (fix["env"].is_null()) return;
  for (const auto& variable : fix["env"].items()) {
    env.erase(variable.key());
    if (!variable.value().is_null()) env[variable.key()] = variable.value();
  }
  expect_cured(command);
}

std::optional<Words> JobTest::with_kernel_module(const std::string& version,
                                                 const Words& command) const {
  const std::string mount = "mount -t tmpfs none /sys/module && mkdir /sys/module/nvidia && echo " +
                            version + " > /sys/module/nvidia/version";
  if (run_unguarded({"unshare", "-rm", "sh", "-c", mount}).status != 0) return std::nullopt;
  Words wrapped = {"unshare", "-rm", "sh", "-c", mount + " && exec \"$@\"", "sh"};
  wrapped.insert(wrapped.end(), command.begin(), command.end());
  return wrapped;
}

}  // namespace tfguard::test

int main(int argc, char** argv) {
  if (argc >= 3 && std::string_view(argv[1]) == "--job") {
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    tfguard::test::jobs().at(argv[2])({argv + 3, argv + argc});
    return 0;
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
