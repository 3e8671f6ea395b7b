// The tfguard command, and the scripts that a newcomer runs first.

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/files.h"
#include "forensics/knowledge/finding_ids.h"
#include "tests/sim/client.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

class Command : public JobTest {
 protected:
  static Words run_with(Words options, const Words& command) {
    options.insert(options.begin(), "run");
    options.insert(options.end(), command.begin(), command.end());
    return options;
  }

  Json latest_job() const { return Json::parse(tfguard({"report", "--json"}).out); }
};

TEST_F(Command, RunPassesOnArgumentsOutputAndStatus) {
  const Words script = {
      "sh", "-c", R"(printf '<%s>' "$@"; exit 7)", "sh", "--help", "--", "[1,2]", "", "report"};
  for (const Words& options :
       {Words{}, {"--"}, {"--log", "off", "--no-report"}, {"--log=off", "--"}}) {
    const Outcome outcome = tfguard(run_with(options, script));
    EXPECT_EQ(outcome.status, 7);
    EXPECT_EQ(outcome.out, "<--help><--><[1,2]><><report>");
    EXPECT_EQ(outcome.err, "");
  }
}

TEST_F(Command, RunWithABadValueDoesNotStartTheJob) {
  for (const char* option : {"--fail-on", "--ignore", "--every", "--check", "--log"}) {
    const Outcome outcome = tfguard({"run", option, "nan", "echo", "started"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(option + std::string(" does not take 'nan'")));
  }
}

TEST_F(Command, RunKeepsOtherPreloads) {
  env["LD_PRELOAD"] = "libm.so.6";
  EXPECT_EQ(tfguard({"run", "printenv", "LD_PRELOAD"}).out,
            "libm.so.6:/$LIB/../../.." + shim() + "\n");
}

TEST_F(Command, RunWorksFromAFolderWithASpace) {
  copy(shim(), "my tools/libtfguard.so");
  Words command = run_with({}, job("work_then_end"));
  command.insert(command.begin(), copy(built("tfguard"), "my tools/tfguard"));
  EXPECT_THAT(run_unguarded(command).err, HasSubstr("1 of 1 GEMMs checked"));
}

TEST_F(Command, RunReportsOnAKilledJob) {
  const Outcome outcome =
      tfguard(run_with({"--log", "off"}, job("work_then_end", {"kill inside a call"})));
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, HasSubstr("inside cublasSgemmStridedBatched"));
  EXPECT_THAT(outcome.err, HasSubstr("ended by signal 9"));
}

TEST_F(Command, RunPassesOnSignals) {
  Words command = run_with({}, job("work_then_end", {"sleep"}));
  command.insert(command.begin(), built("tfguard"));
  Child child(command, env, path("."));
  ASSERT_TRUE(child.wait_for_output("done"));
  EXPECT_THAT(tfguard({"report"}).out, HasSubstr("still running"));
  child.signal(SIGTERM);
  const Outcome outcome = child.wait();
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_THAT(outcome.err, HasSubstr("ended by signal 15"));
}

JOB(load_then_multiply_in_a_child) {
  sim::load("libcublas.so.11");
  if (fork() == 0) {
    sim::Client().multiply();
    std::exit(0);
  }
  wait(nullptr);
}

TEST_F(Command, ReportWithoutAPathTakesAllOfTheLatestJob) {
  env["SIM_POISON"] = "nan";
  tfguard(run_with({}, job("work_then_end")));
  EXPECT_EQ(tfguard({"report"}).status, 1);
  const std::string first_job = latest_job()["processes"][0]["job"];

  tfguard(run_with({"sh", "-c", R"("$@"; "$@")", "sh"}, job("work_then_end")));
  EXPECT_EQ(latest_job()["schema"], 1);
  EXPECT_THAT(latest_job()["processes"], SizeIs(2));
  EXPECT_EQ(latest_job()["causes"][0]["processes"], Json::parse("[0, 1]"));
  EXPECT_EQ(count_of("Process ", tfguard({"report", "--job", first_job}).out), 1);

  // Without `run` or a scheduler, a job is a family of processes.
  env.erase("SIM_POISON");
  env["LD_PRELOAD"] = shim();
  run_unguarded(job("work_then_end"));
  run_unguarded(job("load_then_multiply_in_a_child"));
  EXPECT_THAT(latest_job()["processes"], SizeIs(2));
  EXPECT_EQ(tfguard({"report"}).status, 0);
}

TEST_F(Command, ReportNamesAnUnreadableTraceAndGoesOn) {
  run(job("work_then_end"));
  const std::string junk = write("traces/junk.tfguard", "junk");
  const Outcome outcome = tfguard({"report", path("traces")});
  EXPECT_EQ(outcome.err, "tfguard: " + junk + " is not a tfguard trace\n");
  EXPECT_THAT(outcome.out, HasSubstr("1 of 1 GEMMs checked"));
}

TEST_F(Command, WithRedactAnUnreadableTraceIsNeverNamed) {
  run(job("work_then_end"));
  write("traces/secret.tfguard", "junk");
  for (const Words& arguments : {Words{"report", "--redact"},
                                 {"export", "--redact"},
                                 {"report", "--redact", path("traces")}}) {
    const Outcome outcome = tfguard(arguments);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "tfguard: a trace cannot be read. Run without --redact to see which\n");
  }
}

TEST_F(Command, ATraceCanComeFromASlowPipe) {
  env["SIM_POISON"] = "nan";
  run(job("work_then_end"));
  const auto piped_to = [&](const std::string& command) {
    return run_unguarded({"sh", "-c", "(sleep 0.1; cat traces/*) | $0 " + command + " /dev/stdin",
                          built("tfguard")});
  };
  const Outcome outcome = piped_to("report");
  EXPECT_EQ(std::tuple(outcome.status, outcome.err), std::tuple(1, ""));
  EXPECT_THAT(outcome.out, HasSubstr("error nonfinite-output"));
  EXPECT_EQ(count_of(R"("event":"call")", piped_to("export").out), 6);
  EXPECT_EQ(piped_to("diff traces").status, 0);
}

TEST_F(Command, AMistakeGetsOneLineThatNamesIt) {
  const std::tuple<Words, int, const char*> mistakes[] = {
      {{}, 2, "The commands are run, report, list, doctor"},
      {{"repot"}, 2, "The commands are run, report, list, doctor"},
      {{"report", "--jsno"}, 2, "--jsno"},
      {{"report"}, 2, "no traces in"},
      {{"report", "absent"}, 2, "No such file"},
      {{"run"}, 2, "run needs a command"},
      {{"run", "--lgo", "true"}, 2, "--lgo"},
      {{"python", "train.py"}, 2, "tfguard run python train.py"},
      {{"help", "cudnn-mismatch"}, 2, "tfguard explain cudnn-mismatch"},
      {{"doctor", "--gpu"}, 2, "--gpu needs a value"},
      {{"run", "train.py"}, 127, "Put python before"},
      {{"run", "absent-program"}, 127, "cannot run absent-program"}};
  for (const auto& [arguments, status, cause] : mistakes) {
    const Outcome outcome = tfguard(arguments);
    EXPECT_EQ(outcome.status, status) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(count_of("\n", outcome.err), 1) << outcome.err;
  }
}

TEST_F(Command, ExplainKnowsEveryIdAndIsTheManualsPage) {
  const std::string manual = tfguard({"explain"}).out;
  for (const std::string_view id : names(Id{})) {
    const Outcome outcome = tfguard({"explain", std::string(id)});
    EXPECT_THAT(outcome.out, StartsWith(std::string(id) + "\n\n"));
    EXPECT_THAT(outcome.out, Not(testing::ContainsRegex("## |`|]\\(|\\|-"))) << id;
    EXPECT_THAT(manual, HasSubstr(outcome.out));
  }
  EXPECT_THAT(manual, HasSubstr("  - GPU code in the file: Only PTX that the driver can compile\n  "
                                "  Finding: gpu-jit\n"));
  EXPECT_EQ(tfguard({"explain", " GPU_JIT"}).out, tfguard({"explain", "gpu-jit"}).out);
  EXPECT_THAT(tfguard({"explain", "gpu"}).err, HasSubstr("The findings are cpu-unsupported, "));
}

TEST_F(Command, PathPrintsTheLibrary) { EXPECT_EQ(tfguard({"path"}).out, shim() + "\n"); }

TEST_F(Command, TheDemoShowsALibraryLogAMismatchAndANan) {
  env["LD_LIBRARY_PATH"] = sim_path({"driver-12.4", "cuda-11.2", "cudnn-8.0.5", "cudnn-8.2.1"});
  const Outcome outcome = run({built("sim/demo")});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("libcublas.so.11 -> "));
  EXPECT_THAT(outcome.err, HasSubstr("is [134,83,15] in TensorFlow's terms"));
  EXPECT_THAT(finding_ids(), ElementsAre("cudnn-mismatch", "nonfinite-output"));
}

class SetupScript : public JobTest {
 protected:
  void pretend(const std::string& program, const std::string& script) {
    chmod(write("bin/" + program, "#!/bin/sh\n" + script).c_str(), 0700);
  }

  Outcome run_setup() {
    pretend("apt-get", "echo apt-get was run >&2; exit 1");
    env["PATH"] = path("bin") + ":" + env["PATH"];
    return run_unguarded({SOURCE_FOLDER "/scripts/setup"});
  }
};

TEST_F(SetupScript, RefusesAnotherProcessorInOneLine) {
  pretend("uname", "echo Linux aarch64");
  const Outcome outcome = run_setup();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.err, "tfguard runs only on Linux for x86-64, and this is Linux aarch64.\n");
}

TEST_F(SetupScript, WithoutRootPrintsTheLineToRun) {
  pretend("id", "echo 1000");
  pretend("dpkg-query", R"(case "$*" in *libelf-dev) exit 1;; *) printf installed;; esac)");
  const Outcome outcome = run_setup();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(
      outcome.err,
      EndsWith(
          "\nsudo apt-get update && sudo apt-get install -y --no-install-recommends libelf-dev\n"));
}

TEST_F(Command, HelpWorksAndAMistypedWordGetsASuggestion) {
  EXPECT_EQ(tfguard({"help"}).out, tfguard({"--help"}).out);
  EXPECT_EQ(tfguard({"help", "run"}).out, tfguard({"run", "--help"}).out);
  EXPECT_THAT(tfguard({"help", "run"}).out, HasSubstr("End the job with status 86"));
  const std::pair<Words, std::string> typos[] = {
      {{"reprot"}, "report"},
      {{"help", "docter"}, "doctor"},
      {{"report", "--jsn"}, "--json"},
      {{"run", "--fail-om=error", "true"}, "--fail-on"},
      {{"explain", "cudnn-missmatch"}, "cudnn-mismatch"}};
  for (const auto& [arguments, meant] : typos) {
    const Outcome outcome = tfguard(arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("Did you mean '" + meant + "'?"));
  }
  EXPECT_THAT(tfguard({"xylophone"}).err, Not(HasSubstr("Did you mean")));
}

TEST_F(Command, EveryFormOfTheReportSaysWhatItLeftOut) {
  run({built("sim/demo"), "healthy"});
  const std::string trace = report()["trace"];
  copy(trace, "site/bob/one.tfguard");
  copy(trace, "site/alice/job1/deep.tfguard");
  write("site/broken.tfguard", "text");
  const std::string warning = "incomplete: 1 folder and 1 trace could not be read";
  const Outcome text = tfguard({"report", "site"});
  EXPECT_THAT(text.err, HasSubstr("site/alice/job1 are left out"));
  EXPECT_THAT(text.out, HasSubstr(warning));
  tfguard({"report", "site", "--html", "page.html"});
  EXPECT_THAT(*read_file(path("page.html")), HasSubstr(warning));
  const Json json = Json::parse(tfguard({"report", "site", "--json"}).out);
  EXPECT_EQ(std::pair(json["unread_folders"], json["unread_traces"]), std::pair(Json(1), Json(1)));
}

JOB(run_two_jobs_through_a_shell) {
  sim::load("libcudart.so.11.0");
  const std::string demo = built("sim/demo");
  std::exit(std::system(("SIM_POISON=nan " + demo + "; " + demo + " healthy; true").c_str()));
}

TEST_F(Command, TheLatestJobIncludesProcessesBelowOneWithoutATrace) {
  run(job("run_two_jobs_through_a_shell"));
  EXPECT_THAT(processes(), SizeIs(3));
  EXPECT_EQ(tfguard({"report"}).status, 1);
}

}  // namespace
}  // namespace tfguard::test
