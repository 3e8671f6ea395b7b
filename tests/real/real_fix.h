// Environments that `tfguard fix` really builds, from conda-forge and PyPI.
#pragma once

#include "base/text.h"
#include "base/variables.h"
#include "tests/real/stacks.h"

namespace tfguard::test {

class RealFix : public RealTest {
 protected:
  RealFix() {
    // The tools need the machine's certificates and proxies.
    for (const std::string& entry : current_environment()) {
      const std::string name = entry.substr(0, entry.find('='));
      if (matches_any("PATH *CERT* *_CA_* *_PROXY *_proxy", name))
        env[name] = variable(name.c_str());
    }
    env["MAMBA_ROOT_PREFIX"] = stack("../mamba");
    env["UV_CACHE_DIR"] = stack("../uv");
    write("job/requirements.txt", "tensorflow-gpu==1.6.0\nnumpy==1.14.1\nscipy\n");
    write("job/setup.py", "raise SystemExit('this must not run')\n");
    write("job/model.py", R"(
import numpy as np
import tensorflow as tf
from scipy.sparse.linalg.eigen.arpack import eigsh
from tensorflow.contrib import slim
from tensorflow.contrib.framework.python.ops import arg_scope
from tensorflow.contrib.layers.python.layers import initializers, layers
from tensorflow.contrib.slim.nets import resnet_v1

def train():
    x = tf.placeholder(tf.float32, [8, 4])
    loss = tf.reduce_mean((tf.contrib.layers.bias_add(slim.fully_connected(x, 1, None)) - 3) ** 2)
    step = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        losses = [session.run([loss, step], {x: np.ones((8, 4))})[0] for _ in range(30)]
    return losses[-1] < 0.01 * losses[0]
)");
  }

  Json fix(const std::string& route, const std::string& gpu, const Words& more = {}) {
    Words command = {"fix",     "job", "--yes", "--json", "--into",   "new",
                     "--route", route, "--gpu", gpu,      "--driver", "550"};
    command.insert(command.end(), more.begin(), more.end());
    last = tfguard(command);
    return Json::parse(last.out)["attempts"].back();
  }

  Outcome inside(const std::string& line) const {
    return run_unguarded({"sh", "-c", ". new/activate && python -B -c \"$0\"", line});
  }

  void expect_to_train() const {
    const Outcome outcome = inside("import model; print(model.train())");
    EXPECT_EQ(outcome.out, "True\n") << outcome.err << last.err;
  }

  Outcome last;
};

}  // namespace tfguard::test
