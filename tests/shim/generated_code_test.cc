// Sites in jobs whose calls come from a compiler's code, or from an autograd engine.

#include <dlfcn.h>

#include <array>

#include "tests/sim/client.h"
#include "tests/support/python_test.h"

namespace tfguard::test {
namespace {

using GeneratedCode = PythonTest;

TEST_F(GeneratedCode, AFileOfInductorsIsNotTheSourceWhereverItsCacheIs) {
  const auto site_with_file = [&](const std::string& name) {
    log_of(R"py(
import standin
gpu = standin.Gpu()
x = gpu.filled(float("nan"))
exec(compile("gpu.multiply(x, x)", "/scratch/cache/a2/)py" +
           name + R"py(", "exec"))
gpu.wait()
)py");
    return sites();
  };
  EXPECT_THAT(site_with_file("ca" + std::string(50, '2') + ".py"), ElementsAre("null:4@1"));
  EXPECT_THAT(site_with_file("ca22.py"), ElementsAre("null:1@1"));
}

// Announces one op with the given source through NVTX, as XLA does, and multiplies inside it.
JOB(run_an_xla_op) {
  using Function = void* (*)(const void*, const void*);
  static std::array<Function, 16> functions;
  static std::array<Function*, 16> table;
  for (size_t i = 0; i < table.size(); ++i) table[i] = &functions[i];
  static const struct {
    size_t bytes = 16;
    int (*get)(int, Function***, unsigned*) = [](int, Function*** out, unsigned* size) {
      *out = table.data();
      *size = table.size();
      return 1;
    };
  } kCallbacks;
  const sim::Client gpu;
  using Tables = const void* (*)(uint32_t);
  reinterpret_cast<int (*)(Tables)>(dlsym(RTLD_DEFAULT, "InitializeInjectionNvtx2"))(
      [](uint32_t) -> const void* { return &kCallbacks; });

  const Function push = functions[4];
  const Function handle_of = functions[10];
  void* const domain = functions[12]("TSL", nullptr);
  const auto word = [](const void* address) { return reinterpret_cast<uint64_t>(address); };
  const void* const source = handle_of(domain, arguments[0].c_str());
  const std::array<uint64_t, 3> payload = {1, sizeof source,
                                           word(static_cast<const void*>(&source))};
  const std::array<uint64_t, 6> event = {
      0,           0,
      0x1dfbd0009, word(&payload),
      3,           word(handle_of(domain, "Thunk:#name=dot,hlo_op=dot.1#"))};
  push(domain, &event);
  gpu.multiply();
  gpu.wait();
}

TEST_F(GeneratedCode, XlasStacksAreReadAsAListOrAsATree) {
  env["SIM_POISON"] = "nan";
  const auto site_for = [&](const std::string& source) {
    run(job("run_an_xla_op", {source}));
    return finding("nonfinite-output")["evidence"]["site"];
  };
  for (const char* source : {"\n- /a.py:1:4[main]\n  /b.py:2[f]\n  /c.py:3:1[g]\n",
                             "\n- /a.py:1:4[main]\n-- /b.py:2[f]\n--- /c.py:3:1[g]\n"})
    EXPECT_THAT(column(site_for(source)["stack"], "file"), ElementsAre("/c.py", "/b.py", "/a.py"));
  EXPECT_THAT(site_for("\n- /a.py:1[main]\n-- /b.py:2[f]\n--- /c.py:3[g]\n-- /d.py:4[h]\n").dump(),
              AllOf(HasSubstr("\"/c.py\""), HasSubstr("\"/d.py\""), Not(HasSubstr("/b.py"))));
}

// NODE_BASE decides whether tfguard knows the layout of the nodes.
constexpr const char* kAutograd = R"(
namespace c10 { struct NODE_BASE { virtual ~NODE_BASE() {} long counts = 2; }; }
namespace torch::autograd {
struct Node : c10::NODE_BASE { long sequence = 0; };
struct MmBackward0 : Node {} node;
struct Pointer { Node* node; ~Pointer() {} };
Node* running;
Pointer get_current_node() { if (running) ++running->counts; return {running}; }
}
using namespace torch::autograd;
namespace at::sequence_number { long peek() { return 1; } }
namespace at::_ops::mm { void call(void (*work)()) { work(); } }
extern "C" long run(bool is_backward, void (*work)()) {
  running = is_backward ? &node : nullptr;
  at::_ops::mm::call(work);
  running = nullptr;
  return node.counts;
}
)";

TEST_F(GeneratedCode, ABadGradientInFp16IsANoteWhetherOrNotTheNodesCanBeRead) {
  write("torch/version.py", "__version__ = '2.16.0'\n");
  write("torch/lib/libtorch_global_deps.so", "");
  for (const std::string base : {"intrusive_ptr_target", "another_base"}) {
    ASSERT_EQ(
        run_unguarded({COMPILER, "-std=c++17", "-shared", "-fPIC", "-DNODE_BASE=" + base, "-o",
                       path("torch/lib/libtorch_global_deps.so"), write("autograd.cc", kAutograd)})
            .status,
        0);
    const Outcome outcome = run(script(R"(
import ctypes, standin
torch, gpu = ctypes.CDLL("./torch/lib/libtorch_global_deps.so"), standin.Gpu()
x, bad = gpu.filled(1, "e"), gpu.filled(float("nan"), "e")
import json
for gradient in (x, bad, x):
    torch.run(False, standin.Work(lambda: gpu.multiply(x, x) and None))
    references = torch.run(True, standin.Work(lambda: gpu.multiply(x, gradient) and None))
    gpu.wait()
print(references)
)"));
    EXPECT_EQ(outcome.out, "2\n") << outcome.err;
    EXPECT_THAT(column(report()["findings"], "severity"), ElementsAre("note"));
    EXPECT_EQ(sites().front() == "MmBackward0:6@2.1", base != "another_base") << sites().front();
  }
}

}  // namespace
}  // namespace tfguard::test
