// The trace survives the job, and the job survives a trace that cannot be written.

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "base/files.h"
#include "base/text.h"
#include "forensics/trace/codec.h"
#include "forensics/trace/folder.h"
#include "forensics/trace/format.h"
#include "tests/sim/client.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

JOB(work_then_end) {
  const sim::Client gpu;
  gpu.multiply();
  std::puts("done");
  if (arguments.empty()) return;
  if (arguments[0] == "abort") std::abort();
  if (arguments[0] == "sleep") pause();
  setenv("SIM_KILL", "cublasSgemmStridedBatched", 1);
  gpu.multiply();
}

class Traces : public JobTest {
 protected:
  Traces() { env["SIM_POISON"] = "nan"; }

  std::string only_trace() const { return traces_in(path("traces")).at(0); }

  void expect_one_complaint(const Outcome& outcome, const std::string& cause) {
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, "done\n");
    EXPECT_EQ(count_of("cannot write a trace in", outcome.err), 1) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_THAT(outcome.err, HasSubstr("nonfinite-output"));
    EXPECT_THAT(outcome.err, testing::ContainsRegex("1 of 1 GEMMs checked; [^;]*; no trace\n"));
  }

  // Runs a job with a file system of its own as the trace folder, and keeps what it leaves there.
  std::optional<Outcome> run_on_mount(const std::string& mount_options, const Words& command) {
    env["TFGUARD_DIR"] = path("mount");
    std::filesystem::create_directory(path("mount"));
    const std::string mount = "mount " + mount_options + " none mount";
    if (run_unguarded({"unshare", "-rm", "sh", "-c", mount}).status != 0) return std::nullopt;
    Words wrapped = {"unshare",
                     "-rm",
                     "sh",
                     "-c",
                     mount + "; \"$@\"; status=$?; cp -r mount traces; exit $status",
                     "sh"};
    wrapped.insert(wrapped.end(), command.begin(), command.end());
    return run(wrapped);
  }
};

TEST_F(Traces, AWholeOneDescribesItsProcessAndKeepsNoSecret) {
  env["API_TOKEN"] = "hunter2";
  env["SLURM_JOB_ID"] = "8812";
  env["SLURM_PROCID"] = "3";
  run(job("work_then_end"));
  const Json process = report();
  EXPECT_EQ(process["complete"], true);
  EXPECT_EQ(process["command"], job("work_then_end"));
  EXPECT_EQ(process["job"], "8812");
  EXPECT_EQ(process["rank"], 3);
  EXPECT_EQ(process["working_directory"], env["HOME"]);
  EXPECT_EQ(process["environment"]["LD_LIBRARY_PATH"], env["LD_LIBRARY_PATH"]);
  EXPECT_EQ(count_of("hunter2", image_of(only_trace())), 0);
}

TEST_F(Traces, ACutCommandKeepsOnlyWholeArgumentsAndSaysSo) {
  run(job("work_then_end", {"--db", "postgres://ann:" + std::string(9000, 'x') + "@db/runs"}));
  EXPECT_EQ(report()["command"], job("work_then_end", {"--db"}));
  EXPECT_EQ(report()["command_cut"], true);
  EXPECT_THAT(tfguard({"report", "--full", "--redact"}).out, HasSubstr(" ...\n"));
  run(job("work_then_end", {"..."}));
  EXPECT_EQ(report()["command_cut"], false);
}

TEST_F(Traces, OneSurvivesAbortAndSigkill) {
  EXPECT_EQ(run(job("work_then_end", {"abort"})).status, 128 + SIGABRT);
  EXPECT_EQ(report()["complete"], false);
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output", "job-failed"));

  EXPECT_EQ(run(job("work_then_end", {"kill inside a call"})).status, 128 + SIGKILL);
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output", "job-failed"));
  EXPECT_EQ(report()["calls"].back()["duration_ns"], nullptr);
  EXPECT_THAT(tfguard({"report", "--full"}).out,
              HasSubstr("cublasSgemmStridedBatched: did not return\n"));
}

TEST_F(Traces, OnlyTheOwnerCanReadOneUnlessTheFolderIsSetGroupId) {
  using std::filesystem::perms;
  run(job("work_then_end"));
  EXPECT_EQ(std::filesystem::status(only_trace()).permissions(), perms{0600});

  env["TFGUARD_DIR"] = path("team");
  std::filesystem::create_directory(path("team"));
  chmod(path("team").c_str(), 02770);
  run(job("work_then_end"));
  EXPECT_EQ(std::filesystem::status(traces_in(path("team")).at(0)).permissions(), perms{0640});
}

TEST_F(Traces, AFolderThatCannotBeMadeGivesOneMessage) {
  env["TFGUARD_DIR"] = write("file", "") + "/traces";
  expect_one_complaint(run(job("work_then_end")), "Not a directory");
}

JOB(work_under_a_file_size_limit) {
  const rlimit limit{100'000, 100'000};
  setrlimit(RLIMIT_FSIZE, &limit);
  work_then_end_job({});
}

TEST_F(Traces, AFileSizeLimitGivesOneMessage) {
  expect_one_complaint(run(job("work_under_a_file_size_limit")), "File too large");
  EXPECT_THAT(traces_in(path("traces")), IsEmpty());
}

TEST_F(Traces, AReadOnlyOrFullFolderGivesOneMessage) {
  for (const auto& [options, cause] : {std::pair{"-t tmpfs -o ro", "Read-only file system"},
                                       {"-t tmpfs -o size=64k", "No space left on device"}}) {
    const std::optional<Outcome> outcome = run_on_mount(options, job("work_then_end"));
    if (!outcome) GTEST_SKIP() << kCannotMount;
    expect_one_complaint(*outcome, cause);
  }
}

TEST_F(Traces, WhereMappingIsUnsafeTheCallsAreOnTheNodeAndAReportElsewhereSaysSo) {
  if (!run_on_mount("-t ramfs", job("work_then_end", {"kill inside a call"})))
    GTEST_SKIP() << kCannotMount;
  EXPECT_THAT(report()["in_flight"], SizeIs(1));
  EXPECT_THAT(report()["trace_gaps"], IsEmpty());
  std::filesystem::remove_all(path("tfguard-0"));
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output", "job-failed"));
  EXPECT_THAT(tfguard({"report", path("traces")}).err, HasSubstr("the latest calls are missing"));

  run_on_mount("-t ramfs", job("work_then_end"));
  EXPECT_THAT(report()["trace_gaps"], IsEmpty());
  EXPECT_THAT(report()["calls"], SizeIs(6));
  EXPECT_THAT(list_folder(path("tfguard-0")), IsEmpty());
}

TEST_F(Traces, RunOrTheNextJobOnTheNodeMergesTheCallsOfAKilledOne) {
  for (const std::string script : {"$0 run \"$@\"", "\"$@\"; \"$1\" \"$2\" \"$3\""}) {
    Words command = job("work_then_end", {"kill inside a call"});
    command.insert(command.begin(), {"sh", "-c", script, built("tfguard")});
    if (!run_on_mount("-t ramfs", command)) GTEST_SKIP() << kCannotMount;
    EXPECT_THAT(list_folder(path("tfguard-0")), IsEmpty()) << script;
    EXPECT_THAT(processes()[0]["in_flight"], SizeIs(1)) << script;
    EXPECT_THAT(processes()[0]["trace_gaps"], IsEmpty()) << script;
  }
}

TEST_F(Traces, ACutOffOneGivesOneMessageAndKeepsWhatIsReadable) {
  run(job("work_then_end"));
  const std::string whole = image_of(only_trace());
  const Outcome outcome =
      tfguard({"report", "--json", write("cut", whole.substr(0, whole.find("{\"bad_gemm") + 20))});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(count_of("\n", outcome.err), 1);
  EXPECT_THAT(outcome.err, HasSubstr("the trace is cut off after"));
  const Json process = Json::parse(outcome.out)["processes"][0];
  EXPECT_THAT(process["libraries"], SizeIs(3));
  EXPECT_EQ(process["complete"], false);

  EXPECT_EQ(tfguard({"report", write("cut", whole.substr(0, whole.size() / 2))}).status, 1)
      << "the finding is kept";
}

TEST_F(Traces, AnUnreadableOneIsRefusedWithItsCause) {
  run(job("work_then_end"));
  std::string newer = image_of(only_trace());
  newer[offsetof(TraceHeader, format)] = kTraceFormat + 1;
  for (const auto& [content, cause] :
       {std::pair<std::string, std::string>{"", "is empty"},
        {"hello, world", "is not a tfguard trace"},
        {read_file(only_trace())->substr(0, 100), "ends before its first record"},
        {newer, "upgrade tfguard"}}) {
    const Outcome outcome = tfguard({"report", write("bad", content)});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, EndsWith(cause + "\n"));
    EXPECT_EQ(count_of("\n", outcome.err), 1);
  }
}

TEST_F(Traces, RandomDamageNeverCrashesTheReport) {
  run(job("work_then_end"));
  const std::string whole = image_of(only_trace());
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    std::string damaged = whole;
    // The header and the facts; digits keep the JSON valid, and so get further.
    for (int i = 0; i < 30; ++i)
      damaged[12 + random() % 9000] =
          static_cast<char>(round % 2 == 0 ? random() : '0' + random() % 10);
    const Outcome outcome = tfguard({"report", "--json", write("damaged", damaged)});
    ASSERT_LE(outcome.status, 2) << "round " << round;
    ASSERT_TRUE(outcome.status == 2 || Json::accept(outcome.out)) << "round " << round;
  }
}

TEST_F(Traces, AStoredOneOfFormat1OpensWhole) {
  const Outcome unpacked =
      run_unguarded({"gzip", "-dc", SOURCE_FOLDER "/tests/support/fixtures/format-1.tfguard.gz"});
  write("traces/stored.tfguard", unpacked.out);
  const Json process = report();
  EXPECT_THAT(process["trace_gaps"], IsEmpty());
  EXPECT_EQ(process["complete"], true);
  EXPECT_EQ(process["framework"]["cudnn"], "8.2.1");
  EXPECT_EQ(process["devices"][0]["name"], "Simulated GPU");
  EXPECT_THAT(process["libraries"], SizeIs(5));
  EXPECT_THAT(process["calls"], SizeIs(9));
  EXPECT_EQ(process["coverage"]["checked"], 3);
  EXPECT_THAT(finding_ids(), ElementsAre("cudnn-mismatch", "nonfinite-output"));
  EXPECT_THAT(process["findings"][0]["evidence"]["fitting_copy"], EndsWith("libcudnn.so.8.2.1"));
  EXPECT_EQ(process["findings"][1]["evidence"]["first_bad"],
            Json::parse(R"({"batch": 134, "row": 15, "column": 83})"));
}

TEST_F(Traces, AStoredOneOfFormat2OpensWhole) {
  const Outcome unpacked =
      run_unguarded({"gzip", "-dc", SOURCE_FOLDER "/tests/support/fixtures/format-2.tfguard.gz"});
  write("traces/stored.tfguard", unpacked.out);
  const Json process = report();
  EXPECT_THAT(process["trace_gaps"], IsEmpty());
  ASSERT_THAT(finding_ids(), ElementsAre("nonfinite-output", "job-failed"));
  const Json nan = process["findings"][0]["evidence"];
  EXPECT_EQ(nan["site"]["op"], "gat_2/project");
  EXPECT_EQ(nan["site"]["line"], 10);
  EXPECT_EQ(nan["site"]["step"], 3);
  EXPECT_THAT(nan["site"]["stack"], SizeIs(3));
  EXPECT_EQ(nan["last_clean"]["op"], "gat_1/project");
  EXPECT_THAT(column(nan["spread"], "op"), ElementsAre("gat_3/project"));
  const Json death = process["findings"][1]["evidence"];
  EXPECT_EQ(death["message"], "the loss is NaN");
  EXPECT_EQ(death["status"], 1);
  EXPECT_EQ(process["findings"][1]["cause"], "nonfinite-output");
  EXPECT_EQ(process["last_op"]["line"], 24);
  EXPECT_EQ(process["calls"].back()["kernel"], "relu");
  EXPECT_EQ(process["calls"].back()["stream"], 0);
  EXPECT_THAT(column(process["calls"], "function"), Not(Contains("cublasGemmEx")));
  EXPECT_EQ(count_of("cublasGemmEx\",\"library", tfguard({"export"}).out), 11);
}

TEST_F(Traces, TheDefaultFolderIsCappedAndUneventfulOnesGoFirst) {
  env.erase("TFGUARD_DIR");
  env["TFGUARD_KEEP"] = "2816K";
  const std::string folder = path(".local/state/tfguard");
  const auto running = start(job("work_then_end", {"sleep"}));
  ASSERT_TRUE(running->wait_for_output("done"));
  run(job("work_then_end"));
  const Words telling = traces_in(folder);
  const std::string bystander = write(".local/state/tfguard/notes.txt", "mine");

  env.erase("SIM_POISON");
  for (int i = 0; i < 3; ++i) run(job("work_then_end"));
  EXPECT_THAT(traces_in(folder), ElementsAre(telling.at(0), telling.at(1), testing::_));

  env["TFGUARD_KEEP"] = "0";
  run(job("work_then_end"));
  EXPECT_THAT(traces_in(folder), ElementsAre(telling.at(0), testing::Ne(telling.at(1))));
  EXPECT_TRUE(is_readable(bystander));
}

TEST_F(Traces, AFolderThatTheUserNamedIsNeverPruned) {
  env["TFGUARD_DIR"] = "~/mine";
  env["TFGUARD_KEEP"] = "0";
  for (int i = 0; i < 3; ++i) run(job("work_then_end"));
  EXPECT_THAT(traces_in(path("mine")), SizeIs(3));
}

// The kinds of fact that the stored trace lacks.
TEST(StoredFacts, OfFormat1LoseNoField) {
  for (const char* line :
       {R"({"obstacle":{"what":"w"}})",
        R"({"gpu_code":{"path":"/p","cubins":[70],"exact_cubins":[90],"ptx":[70]}})",
        R"({"shortage":{"failed_file":"/m","libraries":[{"name":"n","requested_by":"/r",)"
        R"("elsewhere":null,"other_versions":null}],"library_path_now":"/l"}})",
        R"({"start_failure":{"function":"cuInit","library":1,"status":803,"driver_cuda":"12.4",)"
        R"("driver_is_stub":true,"is_after_fork":true,)"
        R"("visible_devices":"3"}})"}) {
    const std::optional<Fact> fact = decode_fact(line);
    ASSERT_TRUE(fact) << line;
    Json again = Json::parse(encode_fact(*fact)).flatten();
    const Json stored = Json::parse(line).flatten();
    for (const auto& field : stored.items())
      EXPECT_EQ(again[field.key()], field.value()) << field.key();
  }
}

TEST(StoredFacts, WithANumberThatIsNotWholeAreDamaged) {
  EXPECT_FALSE(decode_fact(R"({"ending":{"time_ns":1e32}})"));
  EXPECT_TRUE(decode_fact(R"({"ending":{"time_ns":18446744073709551615}})"));
}

TEST(StoredText, KeepsAnyBytes) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string bytes(random() % 8, '%');
    for (char& byte : bytes) byte = static_cast<char>(random() % 4 == 0 ? '%' : random());
    const std::string stored = Json(percent_encoded(bytes)).dump();
    ASSERT_EQ(percent_decoded(Json::parse(stored).get<std::string>()), bytes);
  }
}

TEST_F(Traces, AFactOfALaterReleaseIsSkippedAndNotCalledDamaged) {
  run(job("work_then_end"));
  const Words before = finding_ids();
  const std::string trace = report()["trace"];
  std::string bytes = image_of(trace);
  bytes.replace(bytes.find("{\"announcement\""), 15, "{\"future_thing\"");
  write("traces/" + std::string(file_name(trace)), bytes);
  EXPECT_EQ(finding_ids(), before);
  EXPECT_EQ(report()["trace_gaps"],
            Json({"the trace has 1 record that only a newer tfguard can read"}));
}

}  // namespace
}  // namespace tfguard::test
