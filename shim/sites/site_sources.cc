#include "shim/sites/site_sources.h"

#include <algorithm>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "forensics/trace/label.h"
#include "shim/session/without_harm.h"
#include "shim/sites/autograph.h"
#include "shim/sites/definitions.h"
#include "shim/sites/foreign_object.h"
#include "shim/sites/key_index.h"
#include "shim/sites/nvtx.h"
#include "shim/sites/python_frames.h"
#include "shim/sites/sites.h"
#include "shim/sites/tensorflow_api.h"
#include "shim/sites/tensorflow_hooks.h"

namespace tfguard {
namespace {

// Many keys can lead to one site, since a key holds addresses and a site only text.
constinit KeyIndex site_index;

Site* known_site(uint64_t key) { return site_numbered(site_index.find(key)); }

template <class Action>
Site* under_lock(Action action) {
  Site* site = nullptr;
  Session::with([&](Session& session) { site = action(session); });
  return site;
}

// The slow path. `add` must call the framework and Python before it takes the lock.
template <class Add>
[[gnu::noinline]] Site* new_site(uint64_t key, Add add) noexcept {
  Site* site = nullptr;
  without_harm([&] { site = add(); });
  if (site) site_index.set(key, site->number);
  return site;
}

const char* why_no_line(const char* otherwise = "no Python code was running on this thread") {
  return why_no_frames() ? why_no_frames() : otherwise;
}

bool computes_gradients(const Frame& frame) {
  return frame.function == "imperative_grad" || frame.function == "_GradientsHelper";
}

Site* graph_site(const Session& session, SiteText text, SiteTraits traits) {
  traits.is_graph_node = true;
  text.is_same_for_any_caller = true;
  text.stacks = definitions_of(session, text.op);
  text.is_backward = has_any(text.op, {"gradients/", "gradient_tape/", "_grad/"}) ||
                     (!text.stacks.empty() &&
                      std::ranges::any_of(text.stacks.back()->frames, [](const auto& frame) {
                        return computes_gradients(*frame);
                      }));
  if (text.stacks.empty())
    text.why_unknown = why_no_line("tfguard did not see a Python line define an op with this name");
  return &site_with(session, std::move(text), traits);
}

// Returns the value of the last `key` in text such as "Thunk:#name=dense/MatMul,hlo_op=dot.3#".
std::string_view annotation(std::string_view text, std::string_view key) {
  for (size_t at = text.size();
       at != 0 && (at = text.rfind(key, at - 1)) != std::string_view::npos;) {
    if (at == 0 || (text[at - 1] != '#' && text[at - 1] != ',')) continue;
    text.remove_prefix(at + key.size());
    return text.substr(0, text.find_first_of(",#"));
  }
  return {};
}

// XLA leaves out the scope that all ops of a module share. Some releases then repeat the whole
// name.
SiteText xla_instruction(std::string_view title, std::string_view shared_scope) {
  const std::string_view name = annotation(title, "name=");
  const std::string instruction(annotation(title, "hlo_op="));
  if (name.empty()) return {instruction, instruction};
  const std::string scope = shared_scope.empty() ? "" : std::string(shared_scope) + "/";
  for (size_t slash = 0; (slash = name.find('/', slash + 1)) != std::string_view::npos;) {
    if (name.substr(slash + 1).ends_with(name.substr(0, slash)))
      return {std::string(name.substr(slash + 1)), instruction};
  }
  return {scope + std::string(name), instruction};
}

// An eager op is called by a generated function, such as mat_mul in gen_math_ops.py.
bool runs_eager_op(const std::vector<LiveFrame>& frames) {
  return std::any_of(
      frames.begin(), frames.begin() + std::min<size_t>(frames.size(), 2),
      [](const LiveFrame& live) { return file_name(live.frame.file).starts_with("gen_"); });
}

// Before a capture, PyTorch runs the backward pass on gradients from empty_like.
bool warms_up(const LiveFrame& live) { return live.frame.function == "make_graphed_callables"; }

bool is_top_level(const LiveFrame& live) {
  return live.frame.function == "<module>" || live.frame.function.starts_with("<cell line");
}

// A cell is the code of a notebook, of exec or of an import. Returns 0 in the main script.
uint64_t cell_of(const std::vector<LiveFrame>& frames) {
  const auto cell = std::ranges::find_if(frames, is_top_level);
  if (cell == frames.end()) return 0;
  // `python -m` runs the main script from runpy.
  const auto is_launcher = [](const LiveFrame& live) {
    return has_any(live.frame.file, {"runpy"});
  };
  const bool is_main =
      std::all_of(cell + 1, frames.end(), is_launcher) && cell->frame.file != "<stdin>";
  return is_main ? 0 : stable_hash(cell->frame.file);
}

const char* why_no_op(const Session& session) {
  const std::optional<Framework>& framework = session.facts().framework;
  if (!framework) return "the job uses no framework that tfguard knows";
  bool can_name_ops = false;
  switch (framework->name) {
    case FrameworkName::kTensorFlow:
    case FrameworkName::kPyTorch:  // Only one framework is recorded, but the job may have both.
      can_name_ops = has_pytorch() || are_tensorflow_ops_hooked();
      break;
    case FrameworkName::kJax:
      return "JAX names its ops only if NVTX_INJECTION64_PATH is set to the path of libtfguard.so";
  }
  return can_name_ops ? "the call was made outside the framework's ops"
                      : "tfguard cannot read the ops of this build of the framework";
}

}  // namespace

const char* why_no_site(const Session& session) {
  if (!session.settings().finds_sites) return "TFGUARD_SITES is 0";
  if (session.facts().framework) return why_no_op(session);
  return why_no_line();
}

Site* known_tensorflow_site() {
  return running_op.kernel ? known_site(reinterpret_cast<uintptr_t>(running_op.kernel)) : nullptr;
}

Site* tensorflow_site() {
  if (!running_op.kernel || !are_tensorflow_kernels_followed()) return nullptr;
  if (Site* const site = known_tensorflow_site()) return site;
  const auto key = reinterpret_cast<uintptr_t>(running_op.kernel);
  return new_site(key, [] {
    SiteText text;
    std::tie(text.op, text.op_type) =
        tensorflow_api.describe(running_op.kernel, running_op.context);
    SiteTraits traits;
    traits.may_be_eager = text.op == text.op_type;
    traits.runs_xla = has_any(mangled_type_of(running_op.kernel), {"Xla"});
    return under_lock([&](Session& session) {
      Site* const site = graph_site(session, std::move(text), traits);
      // If all earlier kernels are gone, this is a new graph.
      if (site->kernels++ == 0) site->runs = 0;
      return site;
    });
  });
}

void forget_tensorflow_kernel(const void* kernel) noexcept {
  const auto key = reinterpret_cast<uintptr_t>(kernel);
  Site* const site = known_site(key);
  if (!site) return;
  site_index.set(key, 0);
  --site->kernels;
}

// Annotations slow every op a little, so they are switched on only when XLA is used. TensorFlow's
// profiler switches them off when it stops.
Site* xla_site(const Site& cluster) {
  const TensorFlowApi& api = tensorflow_api;
  if (!api.annotations || !api.enable_annotations) return nullptr;
  const std::string_view annotations = api.annotations();
  if (annotations.empty()) api.enable_annotations(true);
  const size_t thunk = annotations.rfind("Thunk:#");
  if (thunk == std::string_view::npos) return nullptr;
  const std::string_view instruction = annotations.substr(thunk);
  const uint64_t key = mixed(std::hash<std::string_view>()(instruction), cluster.number);
  if (Site* const site = known_site(key)) return site;
  return new_site(key, [&] {
    SiteText text = xla_instruction(instruction, annotation(annotations, "prefix="));
    return under_lock([&](Session& session) { return graph_site(session, std::move(text), {}); });
  });
}

Site* nvtx_site() {
  const XlaRange* const range = current_xla_range();
  if (!range) return nullptr;
  const uint64_t key =
      mixed(reinterpret_cast<uintptr_t>(range->title), reinterpret_cast<uintptr_t>(range->source));
  if (Site* const site = known_site(key)) return site;
  return new_site(key, [&] {
    SiteText text = xla_instruction(*range->title, "");
    text.is_backward = has_any(text.op, {"transpose("});
    const std::vector<std::vector<Frame>> stacks = range->stacks();
    if (stacks.empty()) text.why_unknown = "XLA gave no source line for this op";
    return under_lock([&](Session& session) {
      for (const std::vector<Frame>& frames : stacks)
        text.stacks.push_back(shared_stack(session, frames));
      return &site_with(session, std::move(text), {});
    });
  });
}

Site* backward_site(const BackwardNode& node, const Site* op) {
  const uint64_t key =
      mixed(op ? scrambled(op->number) : reinterpret_cast<uintptr_t>(node.mangled_type),
            node.forward.site);
  if (Site* const site = known_site(key)) return site;
  return new_site(key, [&] {
    return under_lock([&](Session& session) {
      SiteText text{op ? std::string(text_of(op->label).name) : node.name(), "", true};
      // The first forward call of compiled code comes through the compiler's frames.
      text.is_same_for_any_caller = op != nullptr;
      if (const SiteText* const forward = text_of_site(session, node.forward.site))
        text.stacks = forward->stacks;
      if (text.stacks.empty()) text.why_unknown = "tfguard did not see this op's forward call";
      const Site* const forward = site_numbered(node.forward.site);
      return &site_with(session, std::move(text),
                        {.is_warm_up = forward && forward->traits.is_warm_up});
    });
  });
}

Site* live_site(Site* op, const uint64_t* return_address) {
  uint64_t key = frames_key();
  const bool is_pytorch = !op && has_pytorch();
  if (key == 0 && !is_pytorch) return op;
  // One line can call different ops, but they reach CUDA by different native frames.
  key = is_pytorch ? mixed(mixed(key, *return_address), reinterpret_cast<uintptr_t>(return_address))
                   : mixed(key, op ? op->number.load() : 0);
  if (Site* const site = known_site(key)) return site;
  return new_site(key, [&] {
    std::vector<LiveFrame> live = live_frames();
    if (op && !runs_eager_op(live)) return op;
    const SiteTraits traits{.is_warm_up = std::ranges::any_of(live, warms_up),
                            .cell = cell_of(live)};
    SiteText text;
    text.op = op ? std::string(text_of(op->label).name) : is_pytorch ? pytorch_op() : "";
    text.op_type = text.op;
    const std::vector<Frame> frames = without_generated(plain(std::move(live)));
    text.is_backward = std::ranges::any_of(frames, computes_gradients);
    return under_lock([&](Session& session) {
      if (!frames.empty()) text.stacks = {shared_stack(session, frames)};
      text.why_unknown = text.op.empty() ? why_no_op(session) : frames.empty() ? why_no_line() : "";
      return &site_with(session, std::move(text), traits);
    });
  });
}

Site* python_site(const char* op) {
  const uint64_t key = mixed(frames_key(), scrambled(reinterpret_cast<uintptr_t>(op)));
  if (Site* const site = known_site(key)) return site;
  return new_site(key, [&] {
    const std::vector<Frame> frames = without_generated(plain(live_frames()));
    return under_lock([&](Session& session) {
      SiteText text{op, op};
      frames.empty() ? void(text.why_unknown = why_no_line())
                     : text.stacks.push_back(shared_stack(session, frames));
      return &site_with(session, std::move(text), {});
    });
  });
}

bool is_in_eager_op() { return runs_eager_op(live_frames()); }

Site* node_site(const std::string& name) {
  return under_lock([&](Session& session) { return graph_site(session, {name}, {}); });
}

}  // namespace tfguard
