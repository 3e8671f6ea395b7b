// What `tfguard fix` plans, and what it refuses. tests/real builds the environments.
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

class FixPlans : public PythonTest {
 protected:
  FixPlans() {
    write(
        "job/train.py",
        "'import docstring'\nimport os, numpy as np\nimport tensorflow as tf\n"
        "from sklearn.metrics import (f1_score,\n  auc)\nimport utils\nx = tf.placeholder('f')\n");
    write("job/utils.py", "def draw():\n    import cv2\n");
  }

  Json plan(const Words& options) const {
    Words command = {"fix", "--dry-run", "--json", "--driver", "580"};
    command.insert(command.end(), options.begin(), options.end());
    return Json::parse(tfguard(command).out);
  }

  Words routes(const std::string& gpu) const {
    return column(plan({"job", "--gpu", gpu})["routes"], "route");
  }

  void expect_refusal(const Words& options, const std::string& cause) const {
    Words command = {"fix", "job"};
    command.insert(command.end(), options.begin(), options.end());
    const Outcome outcome = tfguard(command);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
};

TEST_F(FixPlans, TheImportsAloneGiveTheFrameworkAndThePackages) {
  const Json route = plan({"job", "--gpu", "V100"})["routes"][0];
  EXPECT_THAT(route["framework"], ElementsAre("tensorflow-gpu==1.15.5"));
  EXPECT_THAT(route["packages"], ElementsAre("numpy", "opencv-python-headless", "scikit-learn"));
}

TEST_F(FixPlans, TheDateIsThatOfTheLastChangeToTheCode) {
  run_unguarded(
      {"sh", "-c",
       "cd job; git init -q; commit() { git add .; GIT_COMMITTER_DATE=\"$1 12:00\" git -c "
       "user.name=a -c user.email=a@example.org commit -qm a; }; commit 2019-08-01; "
       "echo a >README; commit 2024-01-01"});
  const Json route = plan({"job", "--gpu", "V100"})["routes"][0];
  EXPECT_EQ(route["as_of"], "2019-08-01");
  EXPECT_THAT(route["framework"], ElementsAre("tensorflow-gpu==1.14.0"));
  EXPECT_EQ(plan({"job", "--gpu", "V100", "--as-of", "2020-2-3"})["routes"][0]["as_of"],
            "2020-02-03");
}

TEST_F(FixPlans, TheGpuAndTheCodeDecideWhichRoutesAreOpen) {
  EXPECT_THAT(routes("V100"), ElementsAre("native"));
  EXPECT_THAT(routes("A100"), ElementsAre("nvidia", "compat", "cpu"));
  EXPECT_THAT(routes("rtx 5090"), ElementsAre("cpu"));
  EXPECT_THAT(tfguard({"fix", "job", "--dry-run", "--gpu", "rtx 5090"}).out,
              HasSubstr("no route to this GPU exists"));
  write("job/model.py",
        "def f():\n  from tensorflow import contrib\n  contrib.seq2seq.dynamic_decode\n");
  EXPECT_THAT(routes("A100"), ElementsAre("nvidia", "cpu"));
  EXPECT_THAT(plan({"job", "--gpu", "A100"})["closed"]["compat"].dump(), HasSubstr("seq2seq"));
  for (const char* code :
       {"import tensorflow as T\nT.contrib.crf.crf_decode\n",
        "c = tf.contrib\nc.training.HParams\n",
        "from tensorflow.contrib import *\ntry: pass\nexcept C: a, b = 1, 2\n"}) {
    write("job/model.py", code);
    EXPECT_THAT(routes("A100"), ElementsAre("nvidia", "cpu")) << code;
  }
  write("job/model.py", "try: pass\nexcept (A, B), e: pass\n");
  EXPECT_THAT(routes("A100"), ElementsAre("cpu"));
  EXPECT_EQ(plan({"job", "--gpu", "V100"})["routes"][0]["python"], "2.7");
}

TEST_F(FixPlans, AFrameworkForLogsDoesNotDecideAndAPrivateWheelStaysAFile) {
  write("job/model.py", "import torch, yaml\nimport torch.nn\n");
  write("job/settings/yaml/make.py", "");
  write("job/requirements.txt",
        "--extra-index-url https://example.org\n./lab-1.0-py3-none-any.whl\n");
  const Json found = plan({"job", "--gpu", "V100"});
  EXPECT_THAT(found["routes"][0]["framework"][0].dump(), HasSubstr("torch=="));
  EXPECT_THAT(found["routes"][0]["packages"],
              AllOf(Contains("pyyaml"), Contains(path("job") + "/./lab-1.0-py3-none-any.whl")));
  EXPECT_THAT(found["left_out"].dump(), AllOf(HasSubstr("example.org"), HasSubstr("tensorflow")));
}

TEST_F(FixPlans, TheLatestJobBringsItsGpuAndItsPackages) {
  write("lib/python3.8/README", "");
  std::filesystem::copy(built("sim/site-packages"), path("lib/python3.8/site-packages"),
                        std::filesystem::copy_options::recursive);
  write("lib/python3.8/site-packages/networkx-2.1.dist-info/METADATA", "");
  env["PYTHONPATH"] = path("lib/python3.8/site-packages");
  run({interpreter,
       write("old/train.py", "import standin\nstandin.Graph()\nif 0:\n  import tqdm\n")});
  const Json found = plan({});
  EXPECT_THAT(found["routes"][0]["packages"], AllOf(Contains("networkx==2.1"), Contains("tqdm")));
  EXPECT_THAT(found["folder"].get<std::string>(), EndsWith("/envs/old-fixed"));
}

TEST_F(FixPlans, ItStartsNothingThatCouldDoHarm) {
  write("bin/micromamba", "");
  std::filesystem::permissions(path("bin/micromamba"), std::filesystem::perms::owner_all);
  env["PATH"] = path("bin");
  expect_refusal({"--into", "new"}, "add --yes");
  expect_refusal({"--into", "job/env", "--yes"}, "never changes");
  write("bin/fix.log", "a file of the user's");
  expect_refusal({"--into", "bin", "--yes"}, "already in use");
  expect_refusal({"--into", "a b", "--yes"}, "a space");
  expect_refusal({"--as-of", "2019-02-30"}, "takes a day");
  expect_refusal({"--route", "fast"}, "takes one of");
  env["PATH"] = "";
  expect_refusal({"--into", "new", "--yes"}, "needs micromamba");
  EXPECT_FALSE(std::filesystem::exists(path("new")));
}

}  // namespace
}  // namespace tfguard::test
