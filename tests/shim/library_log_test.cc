// What the log and the report say about each load.

#include <csignal>
#include <thread>

#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

using LibraryLog = LinkingTest;

JOB(open_libraries) {
  for (const std::string& name : arguments) {
    if (!dlopen(name.c_str(), RTLD_NOW)) std::puts(dlerror());
  }
}

TEST_F(LibraryLog, ALoadHasItsNameAskerFileVersionRuleAndRivals) {
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-7.0.5", "cudnn-7.6.5", "cuda-11.2"});
  const Outcome outcome = run(job("open_libraries", {"libcudnn.so.7", "libcublas.so.11"}));
  const std::string winner = built("sim/cudnn-7.0.5/libcudnn.so.7.0.5");
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, StartsWith("[tfguard] libcudnn.so.7 -> " + winner +
                                      " (ld_library_path) for shim_tests\n"));

  const Json libraries = report()["libraries"];
  EXPECT_THAT(column(libraries, "name"),
              ElementsAre("libcudnn.so.7", "libcublas.so.11", "libcublasLt.so.11"));
  EXPECT_THAT(column(libraries, "version"), ElementsAre("7.0.5", "11.4.1.1043", "11.4.1.1043"));
  EXPECT_THAT(column(libraries, "requested_by"),
              ElementsAre(this_executable(), this_executable(), libraries[1]["path"]));
  EXPECT_EQ(libraries[0]["other_copies"][0]["path"], built("sim/cudnn-7.6.5/libcudnn.so.7.6.5"));
  EXPECT_EQ(libraries[0]["other_copies"][0]["version"], "7.6.5");
}

TEST_F(LibraryLog, EveryFamilyIsLogged) {
  Words names;
  for (const std::string stem :
       {"cuda", "cudart", "cublas", "cublasLt", "cudnn", "cudnn_cnn_infer", "cufft", "curand",
        "cusolver", "cusparse", "nccl", "nvrtc", "cupti"}) {
    link_library("lib/" + names.emplace_back("lib" + stem + ".so.3"));
  }
  env["LD_LIBRARY_PATH"] = path("lib");
  EXPECT_EQ(count_of(".so.3 -> ", run(job("open_libraries", names)).err), names.size());
  EXPECT_EQ(column(report()["libraries"], "name"), names);
}

TEST_F(LibraryLog, APathAPreloadAndARepeatEachHaveTheirRule) {
  env["LD_PRELOAD"] = built("sim/cuda-11.2/libcufft.so.10");
  const std::string disguised = copy(built("sim/cudnn-7.0.5/libcudnn.so.7"), "plugin.so");
  run(job("open_libraries", {disguised, "libcudnn.so.7", "libcudnn.so.7", "libcufft.so.10"}));
  const Json libraries = report()["libraries"];
  EXPECT_THAT(column(libraries, "found_by"), ElementsAre("preload", "path", "already-loaded"));
  EXPECT_EQ(libraries[2]["path"], disguised);
}

TEST_F(LibraryLog, AFailedLoadHasTheLoadersMessageAndWhereItLooked) {
  env["LD_LIBRARY_PATH"] = path("typo");
  const Outcome outcome = run(job("open_libraries", {"libcublas.so.1", "libcublas.so.1"}));
  EXPECT_EQ(count_of("libcublas.so.1 was not loaded for shim_tests: libcublas.so.1: cannot open "
                     "shared object file",
                     outcome.err),
            1);
  EXPECT_THAT(outcome.err, HasSubstr("tried:  " + path("typo") + " [missing] (ld_library_path)"));
  const Json libraries = report()["libraries"];
  ASSERT_THAT(libraries, SizeIs(1));
  EXPECT_EQ(libraries[0]["path"], nullptr);
  EXPECT_THAT(column(libraries[0]["searched"], "rule"),
              testing::IsSupersetOf({"ld_library_path", "ld.so.cache", "default"}));
  EXPECT_THAT(complaints(), IsEmpty()) << "an optional library may well be missing";
}

TEST_F(LibraryLog, AMissingDependencyIsTracedToWhoeverNeedsIt) {
  const std::string core =
      link_library("libcore.so", {rpath("$ORIGIN/cuda"), link_library("gone/libcublas.so.9.0")});
  run(job("open_libraries", {link_library("extension.so", {runpath("$ORIGIN"), core})}));
  const Json library = row(report()["libraries"], "name", "libcublas.so.9.0");
  EXPECT_EQ(library["requested_by"], core);
  EXPECT_EQ(library["searched"][0]["path"], path("cuda"));
  EXPECT_THAT(library["error"], HasSubstr("cannot open shared object file"));
}

JOB(never_read_dlerror) {
  dlopen("libcublas.so.1", RTLD_NOW);
  dlopen("libcublas.so.2", RTLD_NOW);
  dlopen("libcublas.so.3", RTLD_NOW | RTLD_NOLOAD);
  dlopen("libcublas.so.4", RTLD_NOW);
  std::raise(SIGKILL);
}

TEST_F(LibraryLog, AFailureIsKeptEvenIfTheJobNeverAsksWhy) {
  run(job("never_read_dlerror"));
  EXPECT_THAT(column(report()["libraries"], "error"),
              ElementsAre(StartsWith("libcublas.so.1: cannot"),
                          StartsWith("libcublas.so.2: cannot"), "null"));
}

JOB(fail_on_threads) {
  for (const char* name : {"libcufft.so.1", "libcufft.so.2", "libcufft.so.3"})
    std::thread(dlopen, name, RTLD_NOW).join();
}

TEST_F(LibraryLog, AFailureOutlivesItsThread) {
  EXPECT_EQ(count_of("was not loaded", run(job("fail_on_threads")).err), 3);
}

JOB(set_the_path_too_late) {
  setenv("LD_LIBRARY_PATH", sim_path({"cudnn-7.0.5"}).c_str(), 1);
  sim::load("libcudnn.so.7");
}

TEST_F(LibraryLog, TheSearchPathIsThatOfStartUp) {
  run(job("set_the_path_too_late"));
  EXPECT_THAT(column(report()["libraries"], "version"), ElementsAre("7.6.5"));
  EXPECT_THAT(column(report()["libraries"], "found_by"), ElementsAre("ld_library_path"));
}

TEST_F(LibraryLog, ADamagedLibraryGivesOneMessageAndTheJobGoesOn) {
  const std::string damaged =
      write("lib/libcudnn.so.7", "<html>" + std::string(100, ' ') + "</html>");
  env["LD_LIBRARY_PATH"] = path("lib") + ":" + env["LD_LIBRARY_PATH"];
  const Words command =
      job("open_libraries", {"libcudnn.so.7", "libcudnn.so.7", "libcudart.so.11.0"});
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, run_unguarded(command).out);
  EXPECT_EQ(count_of("libcudnn.so.7 cannot be loaded: " + damaged + " has no valid ELF header",
                     outcome.err),
            1);
  EXPECT_THAT(outcome.err, Not(HasSubstr("was not loaded")));
  EXPECT_THAT(finding_ids(), ElementsAre("library-damaged"));
  EXPECT_THAT(report()["libraries"], SizeIs(2));
}

TEST_F(LibraryLog, NoOtherCopyCuresADamagedLibraryThatIsOpenedByItsPath) {
  const std::string damaged = write("lib/libcudnn.so.7", "<html>" + std::string(100, ' '));
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-7.0.5"});
  run(job("open_libraries", {damaged}));
  EXPECT_THAT(column(report()["plan"]["steps"], "text"), ElementsAre("file -L " + damaged));
}

TEST_F(LibraryLog, ACutOffLibraryIsNamedBeforeTheLoaderDiesOfIt) {
  const std::string cut = write(
      "libcublas.so.10.0", read_file(built("sim/cuda-10.0/libcublas.so.10.0"))->substr(0, 5000));
  const Outcome outcome = run(job("open_libraries", {cut}));
  EXPECT_EQ(outcome.status, run_unguarded(job("open_libraries", {cut})).status);
  EXPECT_THAT(outcome.err, HasSubstr(cut + " is cut off: it has 5000 bytes"));
}

TEST_F(LibraryLog, SoIsACutOffDependency) {
  const std::string cut =
      write("lib/libcublasLt.so.11",
            read_file(built("sim/cuda-11.2/libcublasLt.so.11"))->substr(0, 5000));
  env["LD_LIBRARY_PATH"] = path("lib") + ":" + env["LD_LIBRARY_PATH"];
  EXPECT_THAT(run(job("open_libraries", {"libcublas.so.11"})).err, HasSubstr(cut + " is cut off"));
  EXPECT_THAT(finding_ids(), ElementsAre("library-damaged"));
}

TEST_F(LibraryLog, ADamagedRivalHasNoVersionAndDoesNoHarm) {
  link(write("lib/libcudnn.so.7.6.5", "junk"), "lib/libcudnn.so.7");
  env["LD_LIBRARY_PATH"] = sim_path({"cudnn-7.0.5"}) + ":" + path("lib");
  EXPECT_EQ(run(job("open_libraries", {"libcudnn.so.7"})).status, 0);
  EXPECT_THAT(column(report()["libraries"][0]["other_copies"], "version"), ElementsAre("null"));
  EXPECT_THAT(finding_ids(), IsEmpty());
}

TEST_F(LibraryLog, OddBytesInAPathStayPlainText) {
  const std::string folder = "库 \x1b[31m\n%41\xff";
  const std::string library =
      copy(built("sim/cuda-11.2/libcufft.so.10"), folder + "/libcufft.so.10");
  const std::string shown = "库 \\x1b[31m\\x0a%41\\xff/libcufft.so.10";
  EXPECT_THAT(run(job("open_libraries", {library})).err, HasSubstr(shown));
  EXPECT_THAT(tfguard({"report"}).out, HasSubstr(shown));
  EXPECT_THAT(report()["libraries"][0]["path"], HasSubstr("库 \x1b[31m\n%41\uFFFD/"));
}

}  // namespace
}  // namespace tfguard::test
