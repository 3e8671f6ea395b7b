#include "forensics/knowledge/status.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "forensics/knowledge/status_tables.h"

namespace tfguard {
namespace {

using status_tables::Status;

// From cuDNN 9 on, the thousands of a status give its category.
constexpr int32_t kCudnnCategory = 1000;

struct StatusTable {
  const char* success = nullptr;
  const char* prefix = "";
  std::span<const Status> statuses;

  const Status* find(int32_t number) const {
    for (const Status& status : statuses) {
      if (status.number == number) return &status;
    }
    return nullptr;
  }
};

bool has_old_cudart_numbers(const Library& library) {
  const Version& version = library.version.number;
  return library.family() == Family::kCudart && version.known() && !version.at_least(10, 1);
}

StatusTable status_table_of(const Library& library, int32_t status) {
  const Version& version = library.version.number;
  switch (library.family()) {
    case Family::kDriver:
      return {"CUDA_SUCCESS", "CUDA_ERROR_", status_tables::kDriver};
    case Family::kCudart:
      if (!version.known()) return {"cudaSuccess", "", {}};
      if (has_old_cudart_numbers(library))
        return {"cudaSuccess", "cudaError", status_tables::kCudartTo10};
      return {"cudaSuccess", "cudaError", status_tables::kCudart};
    case Family::kCublas:
    case Family::kCublasLt:
      return {"CUBLAS_STATUS_SUCCESS", "CUBLAS_STATUS_", status_tables::kCublas};
    case Family::kCudnn:
    case Family::kCudnnPart:
      // Only cuDNN 9 and later return such large numbers, even if the file's name says otherwise.
      if (version.at_least(9, 0) || status >= kCudnnCategory)
        return {"CUDNN_STATUS_SUCCESS", "CUDNN_STATUS_", status_tables::kCudnn};
      return {"CUDNN_STATUS_SUCCESS", "CUDNN_STATUS_", status_tables::kCudnnTo8};
    case Family::kCusolver:
      return {"CUSOLVER_STATUS_SUCCESS", "CUSOLVER_STATUS_", status_tables::kCusolver};
    case Family::kCufft:
      return {"CUFFT_SUCCESS", "CUFFT_", status_tables::kCufft};
    case Family::kNccl:
      return {"ncclSuccess", "nccl", status_tables::kNccl};
    default:
      return {};
  }
}

}  // namespace

std::string status_name(const Library* library, int32_t status) {
  const StatusTable table = library ? status_table_of(*library, status) : StatusTable();
  if (status == 0 && table.success) return table.success;
  const Status* known = table.find(status);
  return known ? std::string(table.prefix) + known->name : "status " + std::to_string(status);
}

Meaning meaning_of(const Library* library, int32_t status) {
  if (!library) return Meaning::kOther;
  const StatusTable table = status_table_of(*library, status);
  const Status* known = table.find(status);
  if (!known && parent_family(library->family()) == Family::kCudnn)
    known = table.find(status - status % kCudnnCategory);
  return known ? known->meaning : Meaning::kOther;
}

bool is_about_mps(const Library* library, int32_t status) {
  return has_any(status_name(library, status), {"MPS_", "Mps"});
}

bool is_hardware_fault(std::string_view status) {
  constexpr std::string_view kFaults[] = {
      "CUDA_ERROR_ECC_UNCORRECTABLE", "CUDA_ERROR_NVLINK_UNCORRECTABLE", "CUDA_ERROR_CONTAINED",
      "cudaErrorECCUncorrectable",    "cudaErrorNvlinkUncorrectable",    "cudaErrorContained"};
  return std::ranges::count(kFaults, status) != 0;
}

std::vector<NamedStatus> all_statuses() {
  namespace tables = status_tables;
  const std::pair<std::string, std::span<const Status>> prefixed[] = {
      {"CUDA_ERROR_", tables::kDriver},
      {"cudaError", tables::kCudart},
      {"cudaError", tables::kCudartTo10},
      {"CUBLAS_STATUS_", tables::kCublas},
      {"CUDNN_STATUS_", tables::kCudnn},
      {"CUDNN_STATUS_", tables::kCudnnTo8},
      {"CUSOLVER_STATUS_", tables::kCusolver},
      {"CUFFT_", tables::kCufft},
      {"nccl", tables::kNccl}};
  std::vector<NamedStatus> all;
  for (const auto& [prefix, statuses] : prefixed) {
    for (const Status& status : statuses) all.push_back({prefix + status.name, status.meaning});
  }
  return all;
}

int32_t not_ready_status(const Library& library) {
  return has_old_cudart_numbers(library) ? 34 : 600;
}

const Library* any_driver() {
  static const Library* const driver = [] {
    auto* const library = new Library;  // Never freed, because calls still arrive during exit.
    library->name = "libcuda.so";
    return library;
  }();
  return driver;
}

}  // namespace tfguard
