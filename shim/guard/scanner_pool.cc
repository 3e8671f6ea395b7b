#include "shim/guard/scanner_pool.h"

namespace tfguard {

ScannerPool::Entry* ScannerPool::find(CUcontext context, uint64_t id) const {
  for (Entry* entry = first_; entry; entry = entry->next) {
    if (entry->context == context && entry->context_id == id) return entry;
  }
  return nullptr;
}

ScannerPool::Entry& ScannerPool::attach_spare(const DriverApi& driver, DriverError& error) {
  for (Entry* entry = first_; entry; entry = entry->next) {
    if (entry->context) continue;
    error = entry->scanner.attach(driver);
    if (error.status != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) return *entry;
  }
  auto* const entry = new Entry{Scanner(on_result_), first_};
  first_ = entry;
  error = entry->scanner.attach(driver);
  return *entry;
}

Scanner& ScannerPool::scanner_for(const DriverApi& driver, CUcontext context, DriverError& error) {
  // Where the driver numbers contexts, that also catches those destroyed out of our sight.
  unsigned long long id = 0;
  if (driver.cuCtxGetId) driver.cuCtxGetId(context, &id);
  if (Entry* known = find(context, id)) return known->scanner;

  const std::lock_guard lock(setup_mutex_);
  if (Entry* known = find(context, id)) return known->scanner;
  forget(context);
  Entry& entry = attach_spare(driver, error);
  entry.context_id = id;
  entry.context = context;
  return entry.scanner;
}

void ScannerPool::forget(CUcontext context) {
  for (Entry* entry = first_; entry; entry = entry->next) {
    CUcontext expected = context;
    entry->context.compare_exchange_strong(expected, nullptr);
  }
}

void ScannerPool::forget_all() {
  for (Entry* entry = first_; entry; entry = entry->next) entry->context = nullptr;
}

}  // namespace tfguard
