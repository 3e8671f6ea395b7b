// `tfguard doctor --want`, and the lists of packages that it reads.
#include "tests/support/job_test.h"

namespace tfguard::test {
namespace {

using testing::AllOf;

class Want : public JobTest {
 protected:
  Outcome want(const std::string& source, const std::string& gpu = "V100") const {
    return tfguard(
        {"doctor", "--json", "--want", source, "--gpu", gpu, "--driver", "550", "--glibc", "2.31"});
  }

  Words steps(const std::string& source, const std::string& gpu = "V100") const {
    const Outcome outcome = want(source, gpu);
    EXPECT_EQ(outcome.status, 0) << outcome.err << outcome.out;
    return column(Json::parse(outcome.out)["processes"][0]["plan"]["steps"], "text");
  }

  void expect_refusal(const std::string& source, const std::string& cause) const {
    const Outcome outcome = want(source);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
};

TEST_F(Want, ARequirementGetsAWholeEnvironment) {
  const Words expected = steps("tensorflow==1.14");
  EXPECT_THAT(expected,
              ElementsAre(AllOf(StartsWith("conda create"), HasSubstr("python=3.6"),
                                HasSubstr("cudatoolkit=10.0")),
                          AllOf(HasSubstr("tensorflow-gpu==1.14.0"), HasSubstr("'protobuf<3.21'")),
                          StartsWith("export PATH="), StartsWith("export LD_LIBRARY_PATH=")));
  for (const char* typed : {"TensorFlow 1.14", "tensorflow-gpu=1.14", "tensorflow_gpu == 1.14.0",
                            "tf 1.14", "tensorflow>=1.14,<1.15"})
    EXPECT_EQ(steps(typed), expected) << typed;
}

TEST_F(Want, FilesAreReadAsPeopleSaveThem) {
  const Words expected = steps("tensorflow==1.14 numpy==1.16.4");
  EXPECT_THAT(expected.at(1), HasSubstr("numpy==1.16.4"));
  std::string utf16 = "\xff\xfe";
  for (const char letter : std::string("numpy==1.16.4\r\ntensorflow==1.14.0\r\n"))
    utf16 += {letter, '\0'};
  write("common/base.txt", "-r ../list\nnumpy==1.16.4");
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): the long files take several lines.
  const std::string forms[] = {
      "\xef\xbb\xbfTensorFlow==1.14.0  # \xb2\xe2\xca\xd4\r\n\r\nNumPy == 1.16.4\r\n",
      utf16,
      "--index-url https://example.org/simple\n-r common/base.txt\n-e "
      ".\ntensorflow==1.13.1\ntensorflow-gpu==1.14.0 \\\n    --hash=sha256:00\n",
      "tensorflow==2.13; sys_platform == 'darwin'\ntensorflow==1.14; sys_platform != "
      "'darwin'\ngit+https://example.org/a.git#egg=a\nnumpy==1.16.4\n",
      "https://example.org/tensorflow_gpu-1.14.0-cp36-cp36m-linux_x86_64.whl\nnumpy==1.16.4\nsix @ "
      "file:///tmp/six\n",
      "name: old\ndependencies:\n  - conda-forge::tensorflow-gpu=1.14.0=h0d30ee6_0\n  - "
      "cudatoolkit=9.0\n  - pip\n  - pip:\n    - numpy==1.16.4\n",
      "dependencies: [tensorflow 1.14.*, 'numpy==1.16.4=py36_0']\n"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
  for (const std::string& form : forms)
    EXPECT_EQ(steps(write("list", form)).at(1), expected.at(1)) << form;

  EXPECT_THAT(steps(write("list", forms[3])), Contains(HasSubstr("git+https://example.org/a.git")));

  for (const char* listing :
       {"Package    Version\n---------- -------\nnumpy      1.16.4\ntensorflow 1.14.0\n",
        "# platform: linux-64\nnumpy=1.16.4=py36_0\ntensorflow=1.14.0=gpu_0\n"})
    EXPECT_THAT(steps(write("list", listing)).at(1),
                AllOf(HasSubstr("gpu==1.14.0"), HasSubstr("1.16.4")))
        << listing;
}

TEST_F(Want, AFoldersEnvironmentFileChoosesThePythonAndAllItsPackagesAreInstalled) {
  write("project/environment.yml",
        "dependencies:\n- python=3.7.3\n- libgcc-ng=7.2\n- ffmpeg\n- tqdm\n- pip:\n  - -r "
        "requirements.txt\n");
  write("project/requirements.txt", "tensorflow==1.14\nkeras\nopencv-python==4.1\n");
  EXPECT_THAT(steps("project"),
              AllOf(Contains(HasSubstr("python=3.7 ")), Contains(HasSubstr("'keras<2.4'")),
                    Contains(EndsWith(" opencv-python==4.1")),
                    Contains(EndsWith("--exclude-newer 2019-06-26 tqdm"))));
  EXPECT_THAT(Json::parse(want("project").out)["processes"][0]["skipped"],
              ElementsAre(EndsWith(": ffmpeg")));
}

TEST_F(Want, ARepositoryMayStateItsFrameworkAnywhere) {
  const std::pair<const char*, const char*> files[] = {
      {"setup.py",
       "setup(tests_require=['tensorflow==2.1'],\n install_requires=['numpy', # ]\n"
       "  \"tensorflow>=1.14,<1.15\"])\n"},
      {"setup.py", "deps = ['six']\ndeps.append('tensorflow-gpu==1.14.0')\n"},
      {"README.md", "It does not work with TensorFlow 2.0. Use TensorFlow 1.14.\n"},
      {"pyproject.toml",
       "[tool.poetry.dependencies]\ntensorflow = [{version = '2.13', platform = 'darwin'}, "
       "{version = '1.14', platform = 'linux'}]\n"},
      {"setup.cfg", "[options]\ninstall_requires =\n  six\n  tensorflow==1.14.0\nzip_safe = no\n"},
      {"pyproject.toml", "[project]\ndependencies = [\n  'tensorflow==1.14.0',\n]\n"},
      {"pyproject.toml", "[tool.poetry.dependencies]\npython = '^3.6'\ntensorflow = '~1.14'\n"},
      {"Pipfile", "[packages]\ntensorflow = {version = '==1.14.0'}\nsix = '*'\n"},
      {"Pipfile.lock", R"({"default": {"tensorflow": {"version": "==1.14.0"}}})"},
      {"poetry.lock", "[[package]]\nname = 'tensorflow'\nversion = '1.14.0'\n"},
      {"Dockerfile", "ARG TF=1.14.0\nFROM tensorflow/tensorflow:${TF}-gpu-py3\n"},
      {"README.md", "| Python | 3.6 |\n| TensorFlow | 1.14 |\nKeras 0.93 accuracy\n"},
      {"docker/Dockerfile", "FROM ubuntu\nRUN pip3 install \\\n  tensorflow-gpu==1.14.0 && true\n"},
      {"README.md", "Tested with [TensorFlow](https://example.org) r1.14 on Ubuntu 16.04.\n"},
      {"setup/linux.yml", "dependencies:\n  - sel(linux): tensorflow[version='>=1.14,<1.15']\n"},
      {"requirements.txt", "pip install -U tensorflow-gpu==1.14.0\n"}};
  for (const auto& [name, text] : files) {
    std::filesystem::remove_all(path("project"));
    write(std::string("project/") + name, text);
    EXPECT_THAT(steps("project").at(1), HasSubstr("tensorflow-gpu==1.14.0")) << text;
  }
}

TEST_F(Want, MarkersAndConstraintsMeanWhatTheyMeanToPip) {
  write("limits.txt", "torch==2.0.1\ntensorflow<2\nflask==1.0\n");
  const Words constrained = steps(write("a.txt", "-c limits.txt\ntensorflow\n"));
  EXPECT_THAT(constrained,
              AllOf(Contains(HasSubstr("==1.15.5")), Not(Contains(HasSubstr("flask")))));
  const Words marked = steps(write(
      "b.txt",
      "tensorflow==2.3.0; python_version < '3.7'\ntensorflow==2.8.0; python_version >= '3.7'\n"));
  EXPECT_THAT(marked.at(0), HasSubstr("python=3.6 "));
  EXPECT_THAT(marked.at(1), HasSubstr("==2.3.0"));
}

TEST_F(Want, PoetrysMarkersChooseAndItsLockOnlyLimits) {
  write("project/pyproject.toml", R"([tool.poetry.dependencies]
tensorflow = {version = '^2.3', markers = "sys_platform != 'darwin'"}
tensorflow-macos = {version = '^2.9', platform = 'darwin'}
tqdm = [{version = '^4.1', python = '^3.6'}, {version = '3.0', python = '<3'}]
)");
  write("project/poetry.lock",
        "[[package]]\nname = 'tensorflow'\nversion = '2.3.1'\n[[package]]\nname = "
        "'pywin32'\nversion = '300'\n");
  EXPECT_THAT(steps("project"),
              AllOf(Contains(HasSubstr("gpu==2.3.1")), Contains(HasSubstr("tqdm>=4.1,<5")),
                    Not(Contains(testing::ContainsRegex("macos|pywin32")))));
}

TEST_F(Want, ADockerfileAndAReadmeGiveTheVersionsThatTheListLeavesOpen) {
  write("project/requirements.txt", "tensorflow>=1.4\ntqdm\nsix==1.12\n");
  write(
      "project/Dockerfile",
      "RUN pip install six==1.11 \\\n  # For the bar.\n  tqdm==4.19 flask==1.0 tensorflow==1.14\n");
  write("project/README.md", "Python 2.7 is not supported; use Python 3.7, and TensorFlow 2.1.\n");
  EXPECT_THAT(steps("project"),
              AllOf(Contains(HasSubstr("python=3.7 ")), Contains(HasSubstr("gpu==1.14.0")),
                    Contains(EndsWith(" tqdm==4.19 six==1.12"))));
}

TEST_F(Want, TheBuildIsTheOneThatTheJobsCodeMostLikelyFits) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"tensorflow>=1.4", "V100", "tensorflow-gpu==1.15.5"},
      {"tensorflow==2.4", "H100", "tensorflow==2.5.3"},
      {"tensorflow==2.10 numpy==1.26.4", "A100", "numpy==1.26.4"},
      {"tensorflow==2.20", "1080ti", "<9.11"},
      {"torch", "1080ti", "torch==2.7.1"},
      {"torch torchvision==0.15.2", "V100", "torch==2.0.1"},
      {"torchvision==0.15.2", "V100", "torch==2.0.1"},
      {"torch==2.5.1 torchaudio", "V100", "torchaudio>=2.5,<2.6"},
      {"torch==2.5.1 torchvision==0.15.2", "V100", "torchvision==0.20.*"},
      {"tensorflow==2.0.* tensorflow-addons", "V100", "tensorflow-gpu==2.0.0"},
      {"tensorflow keras==2.2.4", "V100", "tensorflow-gpu==1.15.5"},
      {"tensorflow keras<3", "V100", "==2.15."},
      {"torch==1.7.1+cu110", "V100", "torch==1.7.1+cu110"}};
  for (const auto& [source, gpu, request] : cases)
    EXPECT_THAT(steps(source, gpu).at(1), HasSubstr(request)) << source;
  EXPECT_THAT(want("tensorflow==1.12", "2080ti").out,
              HasSubstr("cuBLAS 9.0 is known to fail on the RTX 2080 Ti"));
}

TEST_F(Want, APlanCreatesItsEnvironmentOnce) {
  const std::string plan =
      tfguard({"doctor", "--want", "tensorflow==2.10", "--gpu", "K80", "--driver", "470"}).out;
  EXPECT_EQ(count_of("conda create", plan), 1) << plan;
}

TEST_F(Want, TheCodeDecidesBetweenPython2And3WhereBothAreAllowed) {
  const std::pair<const char*, const char*> cases[] = {
      {"print('ready')", "3."},
      {"try:\n  import cPickle\nexcept ImportError:\n  pass", "3."},
      {"from six.moves import xrange\nsteps = xrange(3)", "3."},
      {"raise ValueError('{} {}'.format(x.name, x.shape[1:]))", "3."},
      {"steps = range(3) if six.PY3 else xrange(3)", "3."},
      {"import Queue  # The repository's own.", "3."},
      {"print 'ready'", "2.7"},
      {"from cPickle import load", "2.7"},
      {"import os, urllib2", "2.7"},
      {"steps = list(xrange(3))", "2.7"},
      {"raise ValueError, '%d rows' % len(x)", "2.7"}};
  write("project/Queue.py", "");
  for (const std::string python : {"python", "python>=2.7"}) {
    write("project/environment.yml",
          "dependencies: [tensorflow=1.14, scipy=0.18.1, numpy=1.11.2, '" + python + "']\n");
    for (const auto& [code, version] : cases) {
      write("project/train.py", std::string("import tensorflow\n") + code + "\n");
      EXPECT_THAT(steps("project").at(0), HasSubstr(std::string("python=") + version)) << code;
    }
  }
  write("project/model.py", "name = f'layer {1}'\n");
  EXPECT_THAT(steps("project").at(0), HasSubstr("python=3."));
}

TEST_F(Want, AnAddOnThatServesLaterReleasesIsNotAskedForInAVersionThatDoesNotExist) {
  EXPECT_THAT(
      tfguard({"doctor", "--want", "torch==2.16.0 torchvision", "--gpu", "H100", "--driver", "580"})
          .out,
      HasSubstr("torch==2.16.0 'torchvision>=0.29'"));
}

TEST_F(Want, ThePythonHasWheelsForThePinnedPackages) {
  EXPECT_THAT(steps("tensorflow==2.4 numpy==1.19.5 scipy==1.2.1").at(0), HasSubstr("python=3.7 "));
  EXPECT_THAT(steps("torch==1.13.1 numpy==1.18.5").at(0), HasSubstr("python=3.8 "));
}

TEST_F(Want, WhatCannotBeKeptIsNamed) {
  const std::string text = tfguard({"doctor", "--want", "tensorflow==1.14 numpy==1.16.4", "--gpu",
                                    "rtx 3090", "--driver", "550"})
                               .out;
  EXPECT_THAT(text, HasSubstr("nvidia-tensorflow=="));
  EXPECT_THAT(text, HasSubstr("ruled out: TensorFlow 1.14.0"));
  EXPECT_THAT(text, HasSubstr("does not keep to tensorflow==1.14, numpy==1.16.4"));
  EXPECT_THAT(text, HasSubstr("not verified: whether NVIDIA still offers this build"));
}

TEST_F(Want, AHopelessRequestGetsItsReason) {
  const std::pair<Outcome, const char*> cases[] = {
      {want("tensorflow==0.12"), "It knows the releases from 1.4"},
      {want("tensorflow>2 tensorflow<1.15"), "contradict each other"},
      {want("jax", "K80"), "no working code for compute capability 3.7"}};
  for (const auto& [outcome, reason] : cases) {
    EXPECT_EQ(outcome.status, 1) << reason;
    EXPECT_THAT(outcome.out, HasSubstr(reason));
  }
}

TEST_F(Want, BadInputGetsItsCause) {
  expect_refusal("requirements.txt", "requirements.txt does not exist");
  expect_refusal("flask==1.0", "names none of TensorFlow, PyTorch and JAX");
  expect_refusal(write("a.txt", "six\ntensorflow=>1.14\n"),
                 "cannot understand 'tensorflow=>1.14' in line 2 of");
  expect_refusal(write("a.txt", "-r other.txt\n"), "other.txt does not exist");
  expect_refusal(write("a.yml", "dependencies:\n  - a\n - [b\n"), "is not valid YAML");
  expect_refusal(write("a.yml", "name: empty\n"), "has no list called dependencies");
  expect_refusal(write("a.txt", std::string(9, 0)), "is not text");
  expect_refusal(write("a.txt", "torch @ git+https://example.org/pytorch@v1.7.1\n"), "v1.7.1");
  expect_refusal(write("a.txt", "-r https://example.org/a.txt\ntorch\n"), "not on this machine");
  expect_refusal(write("pyproject.toml", "[project\n"), "is not valid TOML");
  std::filesystem::resize_file(write("weights.txt", ""), uint64_t{3} << 30);
  expect_refusal("weights.txt", "weights.txt is larger than");
}

}  // namespace
}  // namespace tfguard::test
