// Secrets are never stored, and --redact hides names but keeps the diagnosis. Every secret here is
// made up, and starts with "zq" so that one search finds them all.

#include <filesystem>

#include "forensics/trace/folder.h"
#include "tests/support/environment_test.h"
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

using testing::AllOf;

class Privacy : public PythonTest {
 protected:
  static Words inside(const std::string& folder, const Words& command) {
    Words wrapped = {"sh", "-c", R"(mkdir -p "$0" && cd "$0" && exec "$@")", folder};
    wrapped.insert(wrapped.end(), command.begin(), command.end());
    return wrapped;
  }

  std::string only_trace() const { return traces_in(path("traces")).at(0); }

  // Everything that the commands print about the traces, on both streams.
  std::string every_output(const Words& options = {}) const {
    std::string all;
    for (Words command : {Words{"report"},
                          {"report", "--json"},
                          {"report", "--html", "page"},
                          {"list"},
                          {"list", "--json"},
                          {"export"},
                          {"export", "--format", "perfetto"},
                          {"export", "--format", "prometheus"},
                          {"diff", "traces", kReleasedTrace}}) {
      command.insert(command.end(), options.begin(), options.end());
      const Outcome outcome = tfguard(command);
      EXPECT_LE(outcome.status, 1) << outcome.err;
      all += outcome.out + outcome.err;
    }
    return all + read_file(path("page")).value();
  }

  // The trace as it is stored, which includes its summary, and unpacked.
  std::string stored_bytes() const { return *read_file(only_trace()) + image_of(only_trace()); }

  Json redacted_report() const {
    return Json::parse(tfguard({"report", "--json", "--redact"}).out)["processes"][0];
  }

  // Each finding's severity, id and cause, and then the size and the state of the plan.
  Words diagnosis(const std::string& traces, const Words& options = {}) const {
    Words command = {"report", "--json", traces};
    command.insert(command.end(), options.begin(), options.end());
    const Json whole = Json::parse(tfguard(command).out);
    Words lines;
    for (const Json& process : whole.at("processes")) {
      for (const Json& finding : process.at("findings"))
        lines.push_back(finding.at("severity").get<std::string>() + " " +
                        finding.at("id").get<std::string>() + " " + finding.at("cause").dump());
      const Json& plan = process.at("plan");
      if (plan.is_null()) continue;
      lines.push_back("verified: " + plan.at("verified").dump());
      for (const Json& step : plan.at("steps"))
        lines.emplace_back(step.at("env").is_null() ? "a command" : "a variable");
    }
    return lines;
  }

  Words diagnosis_in_both_forms(const std::string& traces = "traces") const {
    Words plain = diagnosis(traces);
    EXPECT_EQ(diagnosis(traces, {"--redact"}), plain);
    return plain;
  }

  // Gives the job its own copy of the stand-in for TensorFlow 2.6, beside a Keras that is too new.
  void install_new_keras(const std::string& source) {
    const std::string site = "env/lib/python3.8/site-packages";
    write(site + "/keras-2.7.0.dist-info/METADATA", "Name: keras\nVersion: 2.7.0\n");
    write(site + "/keras/__init__.py", source);
    std::filesystem::copy(
        built("sim/site-packages"), path(site),
        std::filesystem::copy_options::recursive | std::filesystem::copy_options::skip_existing);
    env["PYTHONPATH"] = path(site);
  }

  // The good cuDNN lies in `folder`, and loses to an old one.
  void put_good_cudnn_in(const std::string& folder) {
    copy(built("sim/cudnn-8.2.1/libcudnn.so.8"), folder + "/libcudnn.so.8.2.1");
    link("libcudnn.so.8.2.1", folder + "/libcudnn.so.8");
    env["LD_LIBRARY_PATH"] =
        sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5"}) + ":" + path(folder);
  }

  static constexpr const char* kReleasedTrace =
      SOURCE_FOLDER "/tests/support/fixtures/format-3.tfguard";
};

TEST_F(Privacy, NoSecretOfAJobIsStoredOrPrinted) {
  env["CUDA_CACHE_PATH"] = "/mnt/s3://ann:zqcache@store/jit";
  env["XLA_FLAGS"] = "--xla_dump_to=gs://dumps/x?sig=zqflags";
  env["TFGUARD_LOG"] = "debug";
  Words command = script(R"(
import ctypes, standin
graph = standin.Graph()
x = graph.gpu.filled(1, size=16)
exec(compile('graph.matmul(x, x, "dense")', "https://ann:zqsource@host/model.py", "exec"))
graph.run(poisoned="dense")
try:
    ctypes.CDLL("/mnt/https://ann:zqloader@host/libcudnn.so.8")
except OSError:
    raise ImportError("no route to postgres://ann:zqmessage@db/runs")
)");
  command.insert(command.end(), {"--hf-token=zqone", "--password", "zqtwo", "--max_tokens", "512"});
  const std::string log = run(command).err;

  for (const std::string& line : split(log, "\n")) {
    // The other lines are Python's own traceback.
    if (!line.starts_with("[tfguard]")) continue;
    EXPECT_THAT(line, Not(HasSubstr(":zq")));
  }
  const std::string kept = stored_bytes() + every_output();
  for (const char* secret :
       {"zqcache", "zqflags", "zqsource", "zqloader", "zqmessage", "zqone", "zqtwo"})
    EXPECT_EQ(count_of(secret, kept), 0) << secret;
  EXPECT_THAT(tfguard({"report", "--full"}).out,
              AllOf(HasSubstr("--hf-token=MASKED --password MASKED --max_tokens 512"),
                    HasSubstr("postgres://MASKED@db/runs"), HasSubstr("MASKED@host/libcudnn.so.8"),
                    HasSubstr("MASKED@host/model.py")));
}

TEST_F(Privacy, ShorteningAMessageDoesNotPartASecretFromItsName) {
  run(
      script("import standin\nstandin.Gpu()\n"
             "raise ValueError('x ' * 900 + 'password=' + 'zqlong' * 300 + ' is wrong')"));
  EXPECT_EQ(count_of("zqlong", stored_bytes()), 0);
  EXPECT_THAT(finding("job-failed")["evidence"]["message"], EndsWith("password=MASKED is wrong"));
}

TEST_F(Privacy, ACommandToPasteKeepsItsShape) {
  Words command = script("import os, standin\nstandin.Gpu()\nos.abort()");
  command.insert(command.end(), {"--password", "zqtwo words", "--lr", "1"});
  run(command);
  EXPECT_EQ(count_of("zqtwo", stored_bytes()), 0);
  EXPECT_THAT(finding("job-failed")["fixes"][0]["text"],
              AllOf(StartsWith("gdb "), EndsWith("train.py --password MASKED --lr 1")));
}

TEST_F(Privacy, AnAliasDependsOnAKeyThatOnlyItsUserHas) {
  run({built("sim/demo"), "204816", "204816", "204817"});
  const Json mine = redacted_report()["command"];
  EXPECT_EQ(mine[1], mine[2]);
  EXPECT_NE(mine[1], mine[3]);
  EXPECT_EQ(redacted_report()["command"], mine);

  using std::filesystem::perms;
  const std::string key = path(".local/state/tfguard.key");
  EXPECT_EQ(std::filesystem::status(key).permissions(), perms::owner_read | perms::owner_write);
  // A reader who guesses the argument still gets another alias for it.
  env["XDG_STATE_HOME"] = path("reader");
  EXPECT_NE(redacted_report()["command"][1], mine[1]);

  env.erase("XDG_STATE_HOME");
  std::filesystem::permissions(key, perms::others_read, std::filesystem::perm_options::add);
  EXPECT_NE(redacted_report()["command"][1], mine[1]);
}

TEST_F(Privacy, WithoutAPlaceForTheKeyAliasesLastForOneReport) {
  run({built("sim/demo"), "same", "same"});
  env["XDG_STATE_HOME"] = write("not-a-folder", "");
  const Json first = redacted_report()["command"];
  EXPECT_EQ(first[1], first[2]);
  EXPECT_NE(redacted_report()["command"][1], first[1]);
}

TEST_F(Privacy, TheWorkingFolderIsHiddenWithoutASourceLine) {
  put_good_cudnn_in("zqclient/zq study/libs");
  env["HOME"] = path("home");
  run(inside("zqclient/zq study", {built("sim/demo")}));
  EXPECT_THAT(every_output(), HasSubstr("zqclient/zq study"));
  EXPECT_THAT(every_output({"--redact"}), AllOf(Not(HasSubstr("zq")), Not(HasSubstr("study"))));

  run(inside("/tmp", {built("sim/demo")}));
  EXPECT_THAT(redacted_report()["working_directory"], testing::MatchesRegex("/folder-[0-9a-f]{8}"));
}

TEST_F(Privacy, TheFoldersOfARelativeSourceFileAreHidden) {
  run(script(R"(
import standin
graph = standin.Graph()
x = graph.gpu.filled(1, size=16)
exec(compile('graph.matmul(x, x, "dense")', "zqtrial/zqmodels/net.py", "exec"))
graph.run(poisoned="dense")
)"));
  EXPECT_THAT(every_output(), HasSubstr("zqtrial/zqmodels/net.py"));
  EXPECT_THAT(every_output({"--redact"}), AllOf(Not(HasSubstr("zq")), HasSubstr("/net.py")));
  EXPECT_THAT(diagnosis_in_both_forms(), Not(IsEmpty()));
}

TEST_F(Privacy, APrivateFolderIsHiddenAtTheStartOfARelativeEntry) {
  put_good_cudnn_in("zqproject/run/zqproject/lib");
  for (const std::string& list :
       {sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5"}) + ":zqproject/lib",
        "zqproject/lib:zqproject:" + sim_path({"driver-12.4", "cuda-10.0"})}) {
    SCOPED_TRACE(list);
    env["LD_LIBRARY_PATH"] = list;
    run(inside("zqproject/run", {built("sim/demo")}));
    EXPECT_THAT(every_output(), HasSubstr(list));
    EXPECT_THAT(every_output({"--redact"}), Not(HasSubstr("zq")));
    EXPECT_THAT(diagnosis_in_both_forms(), Contains(StartsWith("error")));
  }
}

TEST_F(Privacy, OneTraceDoesNotShowTheWorkingFolderOfAnother) {
  put_good_cudnn_in("zqproject/libs");
  run(inside("zqproject", {built("sim/demo")}));
  const std::string first = copy(only_trace(), "first.tfguard");
  run(inside("elsewhere", {built("sim/demo")}));
  EXPECT_EQ(tfguard({"diff", first, "traces"}).status, 0);
  EXPECT_EQ(tfguard({"diff", "traces", first, "--redact"}).status, 0);
  EXPECT_THAT(tfguard({"report", "traces", first, "--json", "--redact"}).out,
              AllOf(HasSubstr("/libs/"), Not(HasSubstr("zq"))));
}

TEST_F(Privacy, AJobOnSeveralHostsStaysOneJob) {
  const std::string host = host_name();
  env["TFGUARD_RUN"] = "run-1700000000-" + host + "-41";
  run({built("sim/demo"), "healthy"});
  std::string image = image_of(only_trace());
  image.replace(image.find(R"("host":")" + host) + 8, host.size(), host.size(), 'z');
  write("traces/other.tfguard", image);
  const Json jobs = Json::parse(tfguard({"list", "--json", "--redact"}).out)["jobs"];
  ASSERT_THAT(jobs, SizeIs(1));
  EXPECT_THAT(jobs.dump(), Not(HasSubstr("-" + host + "-")));

  env["SLURM_JOB_ID"] = "8812";
  run({built("sim/demo"), "healthy"});
  EXPECT_EQ(redacted_report()["job"], "8812");
}

TEST_F(Privacy, TheIdOfAnEarlierReleasesTrialIsHiddenLikeAnyOther) {
  env["TFGUARD_RUN"] = "trial-1700000000-zqhost-41";
  run({built("sim/demo")});
  EXPECT_THAT(redacted_report()["job"], StartsWith("job-"));
  EXPECT_THAT(diagnosis_in_both_forms(), Not(IsEmpty()));
}

TEST_F(Privacy, RedactionKeepsWhatAMessageShows) {
  const auto conflict = Contains(StartsWith("error package-conflict"));
  struct Story {
    const char* keras;
    bool is_conflict;
  };
  for (const auto& [keras, is_conflict] : {
           Story{"def build(): raise RuntimeError('Another metric with the same name: zq')", true},
           {"raise ImportError('cannot import name zq from tensorflow')", true},
           {"import zq_is_not_installed", false},
           {"raise ImportError('libzq.so: cannot open shared object file')", false},
       }) {
    SCOPED_TRACE(keras);
    install_new_keras(keras);
    run(script("import standin\nstandin.Graph()\nimport keras\nkeras.build()"));
    const Words today = diagnosis_in_both_forms();
    EXPECT_EQ(testing::Value(today, conflict), is_conflict);
    EXPECT_THAT(every_output({"--redact"}), Not(HasSubstr("zq")));

    // A reader skips an unknown key, so this is the trace of a release that stored no symptoms.
    std::string image = image_of(only_trace());
    image.replace(image.find("\"symptoms\""), 10, "\"unheeded\"");
    EXPECT_EQ(diagnosis_in_both_forms(write("earlier.tfguard", image)), today);
  }
}

TEST_F(Privacy, RedactionKeepsTheDiagnosisOfReleasedTraces) {
  size_t traces = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder_of(kReleasedTrace))) {
    if (file.path().filename().string().find(".tfguard") == std::string::npos) continue;
    SCOPED_TRACE(file.path());
    EXPECT_THAT(diagnosis_in_both_forms(file.path()), Not(IsEmpty()));
    ++traces;
  }
  EXPECT_GE(traces, 5);
}

TEST_F(Privacy, RedactionKeepsTheDiagnosisWhateverThingsAreCalled) {
  const Environment faults[] = {
      {},
      {{"SIM_GPU", "8.0"}, {"SIM_WRONG", "5% off"}},
      {{"SIM_FAIL", "cuInit=803"}},
      {{"SIM_FAIL", "cublasCreate_v2=3"}, {"SIM_TAKEN", "16300"}},
      {{"SIM_FAIL", "cuInit=100"}, {"CUDA_VISIBLE_DEVICES", "9"}},
      {{"LD_LIBRARY_PATH", sim_path({"driver-12.4", "cuda-10.0"})}},
  };
  const Environment usual = env;
  for (const std::string name :
       {"zqplain", "compat", "compatible", "cudnn", "libcudnn", "nvidia", "sim", "8", "a b$c"}) {
    for (const Environment& fault : faults) {
      SCOPED_TRACE(name + " " + testing::PrintToString(fault));
      env = usual;
      // The user and the working folder have this name, and the folder holds two libraries.
      env["USER"] = name;
      put_good_cudnn_in(name + "/run");
      copy(built("sim/driver-12.4/libcuda.so.1"), name + "/libcuda.so.1");
      env["LD_LIBRARY_PATH"] = path(name) + ":" + env["LD_LIBRARY_PATH"];
      for (const auto& [variable, value] : fault) env[variable] = value;
      run(inside(name + "/run", {built("sim/demo")}));
      EXPECT_THAT(diagnosis_in_both_forms(), Contains(StartsWith("error")));
    }
  }
}

using PrivateDoctor = EnvironmentTest;

TEST_F(PrivateDoctor, HidesTheWorkingFolderInReportsAndComplaints) {
  make_environment("zqproject/env");
  for (const Words& arguments : {Words{"doctor", "env", "--gpu", "A100"},
                                 {"doctor", "env", "--json"},
                                 {"doctor", path("zqproject/absent")},
                                 {"doctor", "--want", path("zqproject/absent.txt")},
                                 {"diff", "env", path("zqproject/absent")}}) {
    Words command = {"env", "-C", "zqproject", built("tfguard")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    const Outcome plain = run_unguarded(command);
    EXPECT_THAT(plain.out + plain.err, HasSubstr("zqproject"));
    command.emplace_back("--redact");
    const Outcome hidden = run_unguarded(command);
    EXPECT_THAT(hidden.out + hidden.err, Not(HasSubstr("zqproject")));
    EXPECT_EQ(hidden.status, plain.status);
  }
}

}  // namespace
}  // namespace tfguard::test
