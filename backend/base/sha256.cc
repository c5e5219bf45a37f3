#include "backend/base/sha256.h"

#include <algorithm>

#include "backend/base/hash_kernels.h"

namespace tare {

// The fractional bits of the cube roots of the first 64 primes.
const uint32_t kSha256RoundConstants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

void Sha256BlocksPortable(uint32_t* state, const std::byte* blocks, size_t count) {
  using std::rotr;
  for (; count != 0; --count, blocks += 64) {
    std::array<uint32_t, 64> w;
    for (size_t t = 0; t < 16; ++t) w[t] = __builtin_bswap32(LoadUnaligned<uint32_t>({blocks, 64}, 4 * t));
    for (size_t t = 16; t < 64; ++t) {
      w[t] = w[t - 16] + (rotr(w[t - 15], 7) ^ rotr(w[t - 15], 18) ^ (w[t - 15] >> 3)) + w[t - 7] +
             (rotr(w[t - 2], 17) ^ rotr(w[t - 2], 19) ^ (w[t - 2] >> 10));
    }
    std::array<uint32_t, 8> working;
    std::copy_n(state, 8, working.begin());
    for (size_t t = 0; t < 64; ++t) {
      const auto [a, b, c, d, e, f, g, h] = working;
      const uint32_t t1 =
          h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + kSha256RoundConstants[t] + w[t];
      const uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      working = {t1 + t2, a, b, c, d + t1, e, f, g};
    }
    for (size_t i = 0; i < 8; ++i) state[i] += working[i];
  }
}

std::optional<Sha256> ParseSha256(std::string_view hex) {
  Sha256 hash{};
  if (hex.size() != 2 * hash.size()) return std::nullopt;
  for (size_t i = 0; i < hex.size(); ++i) {
    const bool is_digit = hex[i] >= '0' && hex[i] <= '9';
    if (!is_digit && (hex[i] < 'a' || hex[i] > 'f')) return std::nullopt;
    hash[i / 2] = hash[i / 2] << 4 | (is_digit ? hex[i] - '0' : hex[i] - 'a' + 10);
  }
  return hash;
}

Sha256Stream::Sha256Stream([[maybe_unused]] bool use_cpu_instructions)
    : fold_(Sha256BlocksPortable), state_{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                          0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19} {
#if defined(__x86_64__) || defined(__aarch64__)
  if (use_cpu_instructions) fold_ = Sha256BlocksHardware;
#endif
}

void Sha256Stream::Add(Bytes bytes) {
  while (!bytes.empty()) {
    const size_t waiting = length_ % kBlockSize;
    size_t taken = bytes.size() / kBlockSize * kBlockSize;
    if (waiting == 0 && taken != 0) {
      fold_(state_.data(), bytes.data(), taken / kBlockSize);
    } else {
      taken = std::min(bytes.size(), kBlockSize - waiting);
      std::copy_n(bytes.data(), taken, partial_.data() + waiting);
      if (waiting + taken == kBlockSize) fold_(state_.data(), partial_.data(), 1);
    }
    length_ += taken;
    bytes = bytes.subspan(taken);
  }
}

Sha256 Sha256Stream::Finish() {
  const uint64_t bit_length = __builtin_bswap64(length_ * 8);
  constexpr std::array<std::byte, kBlockSize> kPadding = {std::byte{0x80}};
  Add(Bytes(kPadding).first(kBlockSize - (length_ + sizeof(bit_length)) % kBlockSize));
  Add(BytesOf(bit_length));
  for (uint32_t& word : state_) word = __builtin_bswap32(word);
  return std::bit_cast<Sha256>(state_);
}

}  // namespace tare
