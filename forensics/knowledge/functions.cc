#include "forensics/knowledge/functions.h"

#include <algorithm>

#include "base/text.h"

namespace tfguard {
namespace {

struct FunctionRow {
  Purpose purpose;
  std::string_view names;  // Patterns for matches_any.
};

// clang-format off
constexpr FunctionRow kFunctions[] = {
  {Purpose::kQuery,        "*Get* *Peek* *Find* *Finalize* *Check* *Elapsed* *Attribute* *Estimate*"},
  {Purpose::kCleanUp,      "*Destroy* *Free* *Unregister* *Release* ncclCommAbort"},
  // TensorFlow starts its context with cudaFree(nullptr).
  {Purpose::kHiddenWork,   "cublasGetMatrix* cublasGetVector* cudaFree cudaMemGetInfo ncclGetUniqueId ncclCommGetAsyncError"},
  {Purpose::kAutotuning,   "*Convolution* cudnnBackend* cublasLtMatmul*"},
  {Purpose::kTry,          "cuMemCreate *GraphExecUpdate* *EnablePeerAccess *MemAdvise* *MemPrefetch*"},
  {Purpose::kSetting,      "*Set* *Register*"},
  {Purpose::kAllocation,   "*MemAlloc* *Malloc* *MemCreate*"},
  {Purpose::kHostMemory,   "*Host*"},
  {Purpose::kContext,      "*CtxCreate* *CtxRetain*"},
  {Purpose::kLibraryStart, "cudnn* *Create*"},
  {Purpose::kHandle,       "cublasCreate* cublasLtCreate cudnnCreate"},
  {Purpose::kLoadingCode,  "cuModuleLoad* cuLibraryLoad*"},
  {Purpose::kWork,         "*Launch* *emm* *emv* *Matmul *Forward* *Backward* *Exec *Execute cufftExec* *Memcpy* *Memset* "
                           "nccl*Reduce* nccl*Gather* ncclB*cast ncclAll* ncclScatter ncclSend ncclRecv ncclGroupEnd"},
  {Purpose::kLaunch,       "*Launch*"},
  {Purpose::kGraphLaunch,  "*GraphLaunch*"},
  {Purpose::kCollective,   "nccl*Reduce* nccl*Gather* ncclBroadcast ncclBcast ncclAllto* ncclAllTo*"},
  {Purpose::kPeerCopy,     "*Memcpy*Peer*"},
};
// clang-format on

}  // namespace

bool is_for(Purpose purpose, std::string_view function) {
  return matches_any(std::ranges::find(kFunctions, purpose, &FunctionRow::purpose)->names,
                     function);
}

bool is_expected_status(std::string_view function, Meaning meaning) {
  if (meaning == Meaning::kAnswer) return true;
  if (meaning == Meaning::kFault || is_for(Purpose::kHiddenWork, function)) return false;
  const bool is_refusal = meaning == Meaning::kNotSupported || meaning == Meaning::kBadArgument;
  return is_for(Purpose::kQuery, function) || is_for(Purpose::kCleanUp, function) ||
         (is_refusal && is_for(Purpose::kAutotuning, function));
}

}  // namespace tfguard
