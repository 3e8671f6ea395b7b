#include "shim/guard/operands.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "forensics/rules/run/call_kind.h"
#include "forensics/trace/saved_operands.h"
#include "kernels/check_plan.h"
#include "kernels/error_bound.h"
#include "shim/guard/loaded_driver.h"
#include "shim/session/session.h"

namespace tfguard {
namespace {

// Needs the session's lock. 0: nothing was saved. 1: a bad call was saved. 2: a call that is the
// library's fault was saved.
constinit int saved_priority = 0;

// Reads device memory through the driver, which returns an error for a bad address and does not
// fault.
class OperandReader {
 public:
  OperandReader(const DriverApi& driver, CUstream stream)
      : driver_(driver), stream_(stream), relaxed_(driver) {}

  bool has_failed() const { return has_failed_; }

  Number scalar(uint64_t address, ElementType type) {
    return read_element(download(address, element_bytes(type)).data(), type);
  }

  Matrices matrices(const Placement& placement, bool is_pointer_array, int64_t first_entry) {
    const Operand& operand = placement.operand;
    Matrices values = placement.without_bytes();
    values.bytes.resize(values.size());
    const std::string pointers =
        is_pointer_array ? download(operand.address + 8 * first_entry, 8 * placement.batch) : "";
    for (int64_t entry = 0; entry < placement.batch && !has_failed_; ++entry) {
      uint64_t address =
          operand.address + (first_entry + entry) * operand.stride * element_bytes(operand.type);
      if (is_pointer_array) pointers.copy(reinterpret_cast<char*>(&address), 8, 8 * entry);
      placement.gather(
          download(address - placement.bytes_before_first(), placement.matrix_bytes()).data(),
          entry, values);
    }
    return values;
  }

 private:
  std::string download(uint64_t address, int64_t size) {
    std::string bytes(static_cast<size_t>(size), '\0');
    has_failed_ |= driver_.cuMemcpyDtoHAsync_v2(bytes.data(), address, bytes.size(), stream_) !=
                       CUDA_SUCCESS ||
                   driver_.cuStreamSynchronize(stream_) != CUDA_SUCCESS;
    return bytes;
  }

  const DriverApi& driver_;
  CUstream stream_;
  RelaxedCaptureMode relaxed_;
  bool has_failed_ = false;
};

// Returns an empty string on success, or else the reason for the failure.
std::string read_operands(SavedOperands& operands, CUstream stream) {
  Gemm& gemm = *operands.call.operation.gemm();
  const DriverLease driver;
  if (!driver || !driver->cuMemcpyDtoHAsync_v2) return "the driver cannot copy them";
  if (!gemm.has_output() || gemm.c.type == ElementType::kUnsupported ||
      plan_check(gemm, 0).recompute.depth == 0) {
    return "the call has no inputs, overwrites them, or uses a type that tfguard cannot save";
  }
  if (!can_be_saved(gemm)) {
    operands.first_entry = position_of(operands.call.element().index, gemm).batch;
    const auto move_to_first_entry = [&](auto& outcome) {
      if constexpr (requires { outcome.element; })
        outcome.element.index -= operands.first_entry * gemm.m * gemm.n;
    };
    std::visit(move_to_first_entry, operands.call.outcome);
    gemm.batch = 1;
  }
  if (!can_be_saved(gemm))
    return "even one batch entry is larger than " + in_binary_units(kMaxSavedBytes);

  OperandReader reader(*driver, stream);
  Scalars& scalars = gemm.scalars;
  if (scalars.alpha_address != 0)
    scalars = {scalars.type, reader.scalar(scalars.alpha_address, scalars.type),
               reader.scalar(scalars.beta_address, scalars.type)};
  if (scalars.alpha.is_zero()) return "alpha is 0";
  const auto [a, b, c] = placements_of(gemm);
  operands.a = reader.matrices(a, gemm.pointer_arrays, operands.first_entry);
  operands.b = reader.matrices(b, gemm.pointer_arrays, operands.first_entry);
  if (!operands.call.as<Failed>())
    operands.c = reader.matrices(c, gemm.pointer_arrays, operands.first_entry);
  if (gemm.bias.address != 0)
    operands.bias = reader.matrices(placement_of_bias(gemm), false, operands.first_entry);
  return reader.has_failed() ? "the driver refused to copy them" : "";
}

}  // namespace

void save_operands_if_bad(const OutputCall& call, CUstream stream, const StreamUse& use) {
  std::optional<SavedOperands> operands;
  int priority = 0;
  Session::with([&](Session& session) {
    for (const BadCall& bad : session.facts().bad_calls) {
      const int own_priority = is_library_fault(bad) ? 2 : 1;
      if (bad.thread != call.thread || bad.time_ns != call.time_ns || !bad.operation.gemm() ||
          bad.as<KnownDefect>() || is_refused_trial(bad) ||
          own_priority <= std::max(priority, saved_priority)) {
        continue;
      }
      priority = own_priority;
      const Library* library = session.facts().library(bad.library);
      operands = SavedOperands{bad, 0, library ? library->path : "", {}, {}, {}};
    }
  });
  if (!operands) return;

  std::string obstacle = read_operands(*operands, stream);
  const auto* const non_finite = operands->call.as<NonFinite>();
  operands->shares_stream = use.was_shared() || (non_finite && non_finite->shares_stream);
  Session::with([&](Session& session) {
    const std::string& trace = session.trace().path();
    const std::string folder = fmt::format("{}.capture-{}", trace.substr(0, trace.rfind('.')),
                                           session.facts().saved_calls.size() + 1);
    if (obstacle.empty() && trace.empty()) obstacle = "there is no trace folder";
    if (const int error = obstacle.empty() ? write_operands(folder, *operands) : 0)
      obstacle = fmt::format("{}: {}", folder, errno_text(error));
    if (!obstacle.empty())
      return session.log().write(
          LogLevel::kWarn,
          {fmt::format("the operands of {} were not saved: {}", call.function, obstacle)});
    if (operands->shares_stream) {
      session.log().write(LogLevel::kWarn,
                          {"another thread used the same stream while the operands were saved, so "
                           "they may not be those that the call read"});
    }
    saved_priority = priority;
    session.record(SavedCall{folder, call.thread, call.time_ns});
  });
}

}  // namespace tfguard
