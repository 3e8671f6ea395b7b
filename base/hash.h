#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace tfguard {

// Returns the FNV-1a hash. Unlike std::hash, it is the same in every build.
constexpr uint64_t stable_hash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

// Returns the hash of a symbol name, as an ELF file's .gnu.hash section uses it.
constexpr uint32_t gnu_hash(std::string_view name) {
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  return hash;
}

using HashKey = std::array<uint64_t, 2>;

// Returns SipHash-2-4. Without the key, nobody can test a guess at the bytes.
constexpr uint64_t keyed_hash(const HashKey& key, std::string_view bytes) {
  uint64_t a = key[0] ^ 0x736f6d6570736575;
  uint64_t b = key[1] ^ 0x646f72616e646f6d;
  uint64_t c = key[0] ^ 0x6c7967656e657261;
  uint64_t d = key[1] ^ 0x7465646279746573;
  const auto mix = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
    }
  };
  for (size_t at = 0; at <= bytes.size(); at += 8) {
    const std::string_view part = bytes.substr(at, 8);
    uint64_t word = part.size() < 8 ? uint64_t{bytes.size()} << 56 : 0;
    for (size_t i = 0; i < part.size(); ++i)
      word |= uint64_t{static_cast<uint8_t>(part[i])} << (8 * i);
    d ^= word;
    mix(2);
    a ^= word;
  }
  c ^= 0xff;
  mix(4);
  return a ^ b ^ c ^ d;
}

}  // namespace tfguard
