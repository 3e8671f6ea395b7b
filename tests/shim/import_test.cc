// Extensions that fail to load although their files are found. Each library here is really built
// and really refused by the loader.

#include "tests/sim/client.h"
#include "tests/support/linking_test.h"

namespace tfguard::test {
namespace {

// As Python does it: the error is read, and the job may go on.
JOB(import_each) {
  for (const std::string& module : arguments) {
    if (!dlopen(module.c_str(), RTLD_NOW)) std::printf("ImportError: %s\n", dlerror());
  }
}

class Imports : public LinkingTest {
 protected:
  Imports() {
    write("site/nvidia_tensorflow-1.15.5+nv21.02.dist-info/METADATA", "");
    write("site/tensorflow/python/platform/build_info.py", "cuda_version_number = '11.2'");
    core_ = link_library("site/tensorflow/libtensorflow_framework.so.1");
  }

  // It defines a function of the same name as each version.
  std::string library_defining(const std::string& relative, const Words& versions) {
    std::string script;
    std::string source;
    for (const std::string& version : versions) {
      script += version + " { global: " + function_of(version) + "; };\n";
      source += "extern \"C\" void " + function_of(version) + "() {}\n";
    }
    return link_library(relative, {"-Wl,--version-script," + write("versions", script),
                                   write("library.cc", source)});
  }

  std::string module_using(const std::string& relative, const Words& versions, Words flags) {
    std::string source;
    for (const std::string& version : versions) {
      const std::string name = function_of(version);
      source.append("extern \"C\" void " + name + "(); void use_")
          .append(name + "() { ")
          .append(name + "(); }\n");
    }
    flags.insert(flags.begin(), {"-fPIC", write("module.cc", source)});
    return link_library(relative, flags);
  }

  std::string core_;

 private:
  static std::string function_of(std::string version) {
    std::replace(version.begin(), version.end(), '.', '_');
    return "of_" + version;
  }
};

TEST_F(Imports, EveryNameAndVersionIsReportedAtOnce) {
  const std::string module =
      module_using("site/tensorflow/python/_pywrap_tensorflow_internal.so",
                   {"GLIBC_2.98", "GLIBC_2.99", "GLIBCXX_3.4.99"},
                   {rpath("$ORIGIN/.."), core_, link_library("gone/libcufft.so.9.9"),
                    library_defining("new/libm.so.6", {"GLIBC_2.98", "GLIBC_2.99"}),
                    library_defining("new/libstdc++.so.6", {"GLIBCXX_3.4.99"})});
  EXPECT_THAT(run({link_program("main"), module}).out, HasSubstr("libcufft.so.9.9: cannot open"));
  EXPECT_THAT(finding_ids(), ElementsAre("glibc-too-old", "libstdcxx-too-old", "library-missing"));
  EXPECT_THAT(finding("glibc-too-old")["summary"],
              StartsWith("TensorFlow needs GLIBC_2.99, but the machine has glibc 2."));
  EXPECT_EQ(finding("glibc-too-old")["evidence"]["advice"]["version"], "1.15.5+nv22.01");
}

TEST_F(Imports, AnOldLibstdcxxIsTracedToWhoLoadedItAndTheFixPreloadsANewOne) {
  const std::string old = library_defining("system/libstdc++.so.6", {"GLIBCXX_3.4.19"});
  const std::string recent =
      library_defining("conda/lib/libstdc++.so.6", {"GLIBCXX_3.4.19", "GLIBCXX_3.4.29"});
  const std::string first = module_using(
      "cv2.so", {"GLIBCXX_3.4.19"}, {rpath(path("system")), old, rpath(folder_of(core_)), core_});
  const std::string second =
      module_using("scipy.so", {"GLIBCXX_3.4.29"}, {rpath(path("conda/lib")), recent});
  const Words command = {link_program("main"), first, second};
  const Outcome outcome = run(command);
  EXPECT_THAT(outcome.out, HasSubstr("version `GLIBCXX_3.4.29' not found"));
  // The job goes on without that module, so the finding is a note.
  EXPECT_THAT(tfguard({"report"}).out, HasSubstr("scipy.so needs GLIBCXX_3.4.29, but " + old +
                                                 " has only versions up to GLIBCXX_3.4.19"));
  EXPECT_EQ(finding("libstdcxx-too-old")["evidence"]["loaded_by"], first);
  expect_fix_to_cure("libstdcxx-too-old", command);
}

TEST_F(Imports, ACustomOpWithTheOtherStringAbiIsToldWhichToUse) {
  const std::string declarations =
      "#include <string>\nnamespace tensorflow { struct Op { void attr(const std::string&); }; "
      "std::string name(int); }\n";
  const auto abi = [](int value) { return "-D_GLIBCXX_USE_CXX11_ABI=" + std::to_string(value); };
  for (const int frameworks : {0, 1}) {
    link_library(
        "site/tensorflow/libtensorflow_framework.so.1",
        {"-fPIC", abi(frameworks),
         write("core.cc", declarations + "void tensorflow::Op::attr(const std::string&) {} "
                                         "std::string tensorflow::name(int) { return {}; }"),
         "-lstdc++", "-lgcc_s"});
    const std::string source = write(
        "op.cc", declarations + "void start() { tensorflow::Op().attr(tensorflow::name(1)); }");
    const Words command = job("import_each", {core_, path("op.so")});
    link_library("op.so", {"-fPIC", abi(1 - frameworks), source, core_});
    EXPECT_THAT(run(command).out, HasSubstr("undefined symbol"));
    ASSERT_THAT(finding_ids(), ElementsAre("cxx-abi-mismatch"));
    EXPECT_THAT(finding("cxx-abi-mismatch")["evidence"]["symbols"], SizeIs(2));
    EXPECT_THAT(finding("cxx-abi-mismatch")["fixes"][0]["text"], HasSubstr(abi(frameworks)));

    link_library("op.so", {"-fPIC", abi(frameworks), source, core_});
    EXPECT_EQ(run(command).out, "");
    EXPECT_THAT(finding_ids(), IsEmpty());
  }
}

TEST_F(Imports, ASymbolThatNothingDefinesIsNotBlamedOnTheAbi) {
  run(job("import_each", {core_, module_using("op.so", {"ONE", "TWO"}, {core_})}));
  ASSERT_THAT(finding_ids(), ElementsAre("library-mixed"));
  EXPECT_THAT(finding("library-mixed")["evidence"]["symbols"], ElementsAre("of_ONE", "of_TWO"));
}

TEST_F(Imports, ALinkUnderAnotherNameThatTheLoaderRefusesIsAnErrorEvenWithoutAFramework) {
  link(built("sim/cuda-11.2/libcublas.so.11"), "lib/libcublas.so.10.0");
  env["LD_LIBRARY_PATH"] = path("lib") + ":" + env["LD_LIBRARY_PATH"];
  const Words command = job("import_each", {built("fixtures/libuser-now-10.0.so")});
  EXPECT_THAT(run(command).err, HasSubstr("error library-misnamed"));
  expect_fix_to_cure("library-misnamed", command);
}

TEST_F(Imports, OneThatLinksCudaIsExplainedBeforeAnyCudaIsLoadedAndOneThatDoesNotIsLeftAlone) {
  const std::string libm = library_defining("new/libm.so.6", {"GLIBC_2.99"});
  EXPECT_EQ(run(job("import_each", {module_using("plain.so", {"GLIBC_2.99"}, {libm})})).err, "");
  run(job("import_each", {module_using("cupy.so", {"GLIBC_2.99"},
                                       {libm, built("sim/cuda-11.2/libcufft.so.10")})}));
  EXPECT_THAT(finding_ids(), ElementsAre("glibc-too-old"));
}

TEST_F(Imports, OptionalOnesAreNoComplaint) {
  run(job("import_each",
          {core_, link_library("site/tensorflow/trt.so", {link_library("gone/libnvinfer.so.5")}),
           link_library("hdfs.so", {link_library("gone/libjvm.so")}), "libabsent.so",
           path("absent.so")}));
  EXPECT_THAT(complaints(), IsEmpty());
  EXPECT_THAT(finding_ids(), ElementsAre("library-missing"));
}

TEST_F(Imports, OneThatSucceedsAtTheSecondTryLeavesNoFinding) {
  const std::string needed = link_library("site/nvidia/cufft/lib/libcufft.so.9.9");
  const std::string module = link_library("module.so", {needed});
  EXPECT_THAT(run(job("import_each", {module, needed, module})).err, HasSubstr("withdrawn"));
  EXPECT_THAT(finding_ids(), IsEmpty());

  // PyTorch always does that, so it must not even be stopped on the way.
  env["TFGUARD_FAIL_ON"] = "error";
  const std::string torch = link_library("site/torch/lib/libtorch_global_deps.so", {needed});
  EXPECT_EQ(run(job("import_each", {torch, needed, torch})).status, 0);
}

}  // namespace
}  // namespace tfguard::test
