// The small file that a finished process leaves.

#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "forensics/trace/folder.h"
#include "forensics/trace/format.h"
#include "forensics/trace/packing.h"
#include "forensics/trace/summary.h"
#include "tests/sim/client.h"
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

JOB(fill_every_ring_then_end) {
  std::vector<std::thread> threads;
  static std::atomic<int> finished = 0;
  for (uint32_t i = 0; i < kRings; ++i) {
    threads.emplace_back([] {
      const sim::Client gpu;
      for (uint32_t call = 0; call < kRingCalls; ++call) gpu.wait();
      // A thread that ends would pass its ring on.
      for (++finished; finished != kRings;) std::this_thread::yield();
    });
  }
  for (std::thread& thread : threads) thread.join();
  if (!arguments.empty()) _exit(std::stoi(arguments[0]));
}

class PackedTraces : public JobTest {
 protected:
  std::string only_trace() const { return traces_in(path("traces")).at(0); }
};

TEST_F(PackedTraces, AHealthyOneIsSmallAndOneWithAnErrorKeepsEveryCall) {
  for (const Words& ending : {Words{}, Words{"0"}}) {
    ASSERT_EQ(run(job("fill_every_ring_then_end", ending)).status, 0);
    EXPECT_LE(file_size(only_trace()), 32 * 1024);
    EXPECT_THAT(list_folder(path("traces")), SizeIs(1));
    EXPECT_THAT(report()["trace_gaps"], IsEmpty());
    EXPECT_GE(report()["calls"].size(), 16 * kRings);
    EXPECT_EQ(row(report()["functions"], "function", "cuStreamSynchronize")["calls"],
              kRings * kRingCalls);
  }
  run(job("fill_every_ring_then_end", {"3"}));
  EXPECT_THAT(finding_ids(), ElementsAre("job-failed"));
  EXPECT_THAT(report()["calls"], SizeIs(kRings * kRingCalls));
}

JOB(abort_after_the_trace_is_closed) {
  sim::Client().multiply();
  // The C library flushes its streams after every exit handler and destructor.
  const cookie_io_functions_t functions{
      nullptr, [](void*, const char*, size_t) -> ssize_t { std::abort(); }, nullptr, nullptr};
  std::fputs("x", fopencookie(nullptr, "w", functions));
}

TEST_F(PackedTraces, ACrashAfterClosingStillReachesIt) {
  EXPECT_EQ(run(job("abort_after_the_trace_is_closed")).status, 128 + SIGABRT);
  EXPECT_EQ(report()["complete"], true);
  EXPECT_EQ(finding("job-failed")["evidence"]["signal"], SIGABRT);
  EXPECT_LE(file_size(only_trace()), 32 * 1024);
}

TEST_F(PackedTraces, DamageIsNamedAndNeverCrashesTheReport) {
  run({built("sim/demo")});
  const std::string whole = *read_file(only_trace());
  const Outcome cut = tfguard({"report", write("cut", whole.substr(0, whole.size() - 30))});
  EXPECT_THAT(cut.err, HasSubstr("the trace is cut off after"));
  EXPECT_THAT(cut.out, HasSubstr("error nonfinite-output"));
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::string damaged = whole;
    // The summary is only a cache, so the damage goes after it.
    damaged[whole.size() - 1 - random() % 1500] ^= 0x55;
    const std::string file = write("damaged", damaged);
    const Outcome outcome = tfguard({"report", file});
    ASSERT_LE(outcome.status, 2) << round;
    // A few bits of a zstd frame do not affect its contents.
    if (outcome.err.find("is damaged") == std::string::npos) {
      ASSERT_TRUE(image_of(file) == image_of(only_trace())) << round;
    }
  }
}

TEST_F(PackedTraces, SummariesGiveTheListThatWholeTracesGive) {
  for (const char* kind : {"healthy", "failing"}) {
    env["SLURM_JOB_ID"] = kind;
    run(kind[0] == 'h' ? Words{built("sim/demo"), kind} : Words{built("sim/demo")});
    const std::string image = write(kind, image_of(only_trace()));
    for (int i = 0; i < 40; ++i) {
      const std::string name = kind + std::to_string(i) + ".tfguard";
      // Only the summary of this copy is left.
      std::string packed = *read_file(only_trace());
      packed.replace(packed.size() - 1000, 1000, 1000, 'x');
      write("packed/" + name, packed);
      link(image, "whole/" + name);
    }
  }
  const Outcome skimmed = tfguard({"list", "--json", "packed"});
  EXPECT_EQ(skimmed.err, "");
  EXPECT_EQ(skimmed.out, tfguard({"list", "--json", "whole"}).out);
  EXPECT_THAT(column(Json::parse(skimmed.out)["jobs"], "cause"),
              ElementsAre("null", "nonfinite-output"));
}

TEST_F(PackedTraces, AGzippedOneIsReadAndOtherArchivesAreNamed) {
  run({built("sim/demo")});
  run_unguarded({"sh", "-c", "gzip traces/*; tar czf all.tgz traces; tar cf all.tar traces"});
  EXPECT_THAT(finding_ids(), ElementsAre("nonfinite-output"));
  EXPECT_EQ(tfguard({"report", SOURCE_FOLDER "/tests/support/fixtures/format-1.tfguard.gz"}).status,
            1);
  for (const char* archive : {"all.tgz", "all.tar"})
    EXPECT_THAT(tfguard({"report", archive}).err, EndsWith("is a tar archive. Unpack it first\n"));
}

TEST_F(PackedTraces, AStoredOneOfFormat3OpensWhole) {
  copy(SOURCE_FOLDER "/tests/support/fixtures/format-3.tfguard", "traces/stored.tfguard");
  const Json process = report();
  EXPECT_THAT(process["trace_gaps"], IsEmpty());
  EXPECT_EQ(process["job"], "8812");
  EXPECT_EQ(process["coverage"]["checked"], 9);
  const Json nan = finding("nonfinite-output")["evidence"];
  EXPECT_EQ(nan["site"]["op"], "gat_2/project");
  EXPECT_EQ(nan["gpu"]["pci"], "0000:03:00.0");
  EXPECT_EQ(process["last_op"]["op"], "gat_3/project");
  EXPECT_EQ(process["calls"].back()["function"], "cuCtxSynchronize");
}

TEST(FirstSummaries, AreReadAsTheyWereStoredOrElseRefused) {
  const std::string stored =
      read_stored_summary(SOURCE_FOLDER "/tests/support/fixtures/format-3.tfguard");
  const ProcessSummary summary = decode_summary(stored).value();
  EXPECT_EQ(summary.process.job, "8812");
  EXPECT_EQ(summary.checked_outputs, 9);
  EXPECT_EQ(summary.findings.back().id, Id::kNonfiniteOutput);
  EXPECT_EQ(summary.findings.back().line, "train.py:10");
  for (size_t size = 0; size < stored.size(); ++size)
    EXPECT_FALSE(decode_summary(stored.substr(0, size))) << size;
}

}  // namespace
}  // namespace tfguard::test
