#pragma once

// Holds the history of each shape of call. Nothing here locks or allocates.

#include <array>
#include <atomic>
#include <cstdint>

#include "forensics/facts/operation.h"

namespace tfguard {

// Threads may race on a Shape. At worst, its calls are miscounted.
class Shape {
 public:
  uint64_t key() const { return key_.load(std::memory_order_relaxed); }
  // Returns the call's number among the calls of this shape, from 1.
  uint64_t count_call() {
    const uint64_t number = calls_.load(std::memory_order_relaxed) + 1;
    calls_.store(number, std::memory_order_relaxed);
    return number;
  }
  // Returns whether the previous call of this shape came from the same site, with another
  // algorithm.
  bool changes_algorithm(uint32_t site, uint64_t algorithm);

  void note_clean_output();
  // Returns whether the shape's outputs have been bad for longer than loss scaling explains.
  bool note_bad_output(uint64_t ordinal);

 private:
  friend class ShapeTable;

  void reuse_for(uint64_t key);

  std::atomic<uint64_t> key_ = 0;
  std::atomic<bool> is_reused_ = false;
  std::atomic<uint64_t> calls_ = 0;
  std::atomic<uint64_t> algorithm_ = 0;
  // The call numbers since which this shape's outputs, and the outputs of all shapes, have been
  // bad. bad_since_ is 0 while this shape is clean.
  std::atomic<uint64_t> bad_since_ = 0;
  std::atomic<uint64_t> all_bad_since_ = 0;
  std::atomic<uint64_t> all_bad_checks_ = 0;
  std::atomic<uint64_t> clean_outputs_then_ = 0;
};

class ShapeTable {
 public:
  struct Entry {
    Shape* shape = nullptr;
    // The entry was taken from another shape, so earlier calls of this shape may be uncounted.
    bool is_reused = false;
  };

  Entry find(const Operation& operation);

 private:
  std::array<Shape, 4096> shapes_;
};

}  // namespace tfguard
