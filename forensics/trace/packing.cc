#include "forensics/trace/packing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZSTD_STATIC_LINKING_ONLY  // For a compressor that does not allocate.
#include <zstd.h>

#include <bitset>
#include <cstdio>
#include <cstring>

#include "base/files.h"
#include "forensics/trace/zeroed.h"

namespace tfguard {
namespace {

constexpr int kWindowLog = 16;

struct Workshop {
  TraceImage snapshot;  // Other threads may still be writing to the original.
  std::array<char, size_t{2} << 20> compressor;
  std::array<char, sizeof(PackedHeader) + kMaxSummaryBytes + 2 * sizeof(TraceImage)> file;
};

template <size_t Places>
void drop_labels(std::array<LabelRecord, Places>& labels, uint32_t used,
                 const std::bitset<Places>& kept) {
  for (size_t place = 0; place < std::min<size_t>(used, Places); ++place) {
    if (!kept[place]) labels[place] = {};
  }
}

// Leaves each thread its latest calls, and the labels that these need.
void keep_latest_calls(TraceImage& image, uint32_t kept) {
  const TraceHeader& header = image.header;
  std::bitset<kSiteLabels> sites;
  std::bitset<kKernelLabels> kernels;
  for (uint32_t ring = 0; ring < std::min(header.threads, kRings); ++ring) {
    const RingHead& head = header.ring_heads[ring];
    sites.set(head.last_op % kSiteLabels);
    for (uint32_t age = 0; age < kRingCalls; ++age) {
      const size_t index = (head.calls - 1 - age) % kRingCalls;
      CallContext& context = image.contexts[ring][index];
      if (age >= kept) image.rings[ring][index] = {};
      if (image.rings[ring][index].has_context == 0) context = {};
      sites.set(context.site % kSiteLabels);
      kernels.set(context.kernel % kKernelLabels);
    }
  }
  drop_labels(image.site_labels, header.site_labels, sites);
  drop_labels(image.kernel_labels, header.kernel_labels, kernels);
}

// Returns the size of the file, or 0.
size_t compress(Workshop& shop, std::string_view summary) {
  ZSTD_CCtx* const stream = ZSTD_initStaticCCtx(shop.compressor.data(), shop.compressor.size());
  if (!stream) return 0;
  ZSTD_CCtx_setParameter(stream, ZSTD_c_compressionLevel, 3);
  ZSTD_CCtx_setParameter(stream, ZSTD_c_windowLog, kWindowLog);
  ZSTD_CCtx_setParameter(stream, ZSTD_c_hashLog, 13);
  ZSTD_CCtx_setParameter(stream, ZSTD_c_chainLog, 12);
  ZSTD_CCtx_setParameter(stream, ZSTD_c_contentSizeFlag, 0);
  ZSTD_CCtx_setParameter(stream, ZSTD_c_checksumFlag, 1);
  ZSTD_outBuffer out{shop.file.data(), shop.file.size(), sizeof(PackedHeader)};
  out.pos += summary.copy(&shop.file[out.pos], summary.size());
  bool has_failed = false;
  const auto add = [&](const char* start, size_t bytes, ZSTD_EndDirective end) {
    ZSTD_inBuffer in{start, bytes, 0};
    has_failed |= ZSTD_compressStream2(stream, &out, &in, end) != 0;
  };
  // Each part ends a block, so that a truncated file keeps its first parts.
  for_each_used_part(shop.snapshot,
                     [&](const char* start, size_t bytes) { add(start, bytes, ZSTD_e_flush); });
  add(nullptr, 0, ZSTD_e_end);
  const PackedHeader header{kTraceMagic, kPackedFormat, static_cast<uint32_t>(summary.size()),
                            out.pos};
  std::memcpy(shop.file.data(), &header, sizeof header);
  return has_failed ? 0 : out.pos;
}

size_t pack(const TraceImage& image, std::string_view summary, Workshop& shop) {
  for_each_used_part(shop.snapshot, [&](char* start, size_t bytes) {
    const ptrdiff_t offset = start - reinterpret_cast<char*>(&shop.snapshot);
    std::memcpy(start, reinterpret_cast<const char*>(&image) + offset, bytes);
  });
  const TraceHeader& header = shop.snapshot.header;
  const bool has_ended = header.is_closed != 0 || header.ended_by == EndedBy::kExit;
  const bool is_healthy = has_ended && (header.has_findings == 0 || header.is_free_of_errors != 0);
  // A summary does not describe what a trace lacks.
  if (summary.size() > kMaxSummaryBytes || header.dropped_facts != 0 || header.lost_log_lines != 0)
    summary = {};
  size_t bytes = compress(shop, summary);
  for (uint32_t kept = kRingCalls / 2; is_healthy && bytes > kHealthyTraceBytes && kept != 0;
       kept /= 2) {
    keep_latest_calls(shop.snapshot, kept);
    bytes = compress(shop, summary);
  }
  return bytes;
}

}  // namespace

bool replace_with_packed(const char* path, const char* temporary, const TraceImage& image,
                         std::string_view summary) {
  struct stat original {};
  const Zeroed<Workshop> shop = stat(path, &original) == 0 ? map_zeroed<Workshop>() : nullptr;
  const size_t bytes = shop ? pack(image, summary, *shop) : 0;
  if (bytes == 0 || exceeds_file_limit(bytes)) return false;
  const int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return false;
  bool is_written = write(file, shop->file.data(), bytes) == static_cast<ssize_t>(bytes);
  // The job may have changed its user, or its umask.
  if (original.st_uid != geteuid())
    is_written &= fchown(file, original.st_uid, original.st_gid) == 0;
  fchmod(file, (original.st_mode & ACCESSPERMS) | S_IWUSR);
  // A network file system may report a full disk only now.
  is_written &= close(file) == 0;
  if (is_written && std::rename(temporary, path) == 0) return true;
  unlink(temporary);
  return false;
}

bool unpack(std::string_view file, TraceImage& image) {
  PackedHeader header{};
  file.copy(reinterpret_cast<char*>(&header), sizeof header);
  file.remove_prefix(std::min(file.size(), sizeof header + header.summary_bytes));
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> stream(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!stream) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(stream.get(), ZSTD_d_windowLogMax, kWindowLog);
  ZSTD_inBuffer in{file.data(), file.size(), 0};
  size_t still_wanted = 1;
  const auto take = [&](ZSTD_outBuffer out) {
    if (still_wanted != 0 && ZSTD_isError(still_wanted) == 0)
      still_wanted = ZSTD_decompressStream(stream.get(), &out, &in);
  };
  for_each_used_part(image, [&](char* start, size_t bytes) {
    if (bytes != 0) take({start, bytes, 0});
  });
  take({});
  return still_wanted == 0;
}

std::string read_stored_summary(const std::string& path) {
  const auto file = FileDescriptor::open_for_reading(path);
  PackedHeader header{};
  if (pread(file.get(), &header, sizeof header, 0) != sizeof header ||
      header.magic != kTraceMagic || header.format != kPackedFormat ||
      header.summary_bytes > kMaxSummaryBytes ||
      static_cast<uint64_t>(lseek(file.get(), 0, SEEK_END)) != header.file_bytes)
    return "";
  std::string summary(header.summary_bytes, '\0');
  return pread(file.get(), summary.data(), summary.size(), sizeof header) == header.summary_bytes
             ? summary
             : "";
}

}  // namespace tfguard
