#pragma once

#include <compare>
#include <memory>
#include <string>
#include <type_traits>

#include "backend/base/bytes.h"

namespace tare {

// An XXH3-128 hash.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  friend auto operator<=>(const Digest&, const Digest&) = default;  // NOLINT(modernize-use-nullptr)

  struct Hash {
    size_t operator()(const Digest& digest) const { return digest.low; }
  };
};

std::string ToString(const Digest& digest);

Digest DigestOf(Bytes bytes);

// The digest of bytes that arrive in pieces.
class DigestStream {
 public:
  DigestStream();
  ~DigestStream();

  void Add(Bytes bytes);
  Digest Finish() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The digest of a few small fields. Strings carry their length, so that ("ab", "c") differs from ("a", "bc").
class Fingerprint {
 public:
  template <typename... Fields>
  Fingerprint& Add(const Fields&... fields) {
    (Append(fields), ...);
    return *this;
  }

  Digest Finish() const { return DigestOf(std::as_bytes(std::span(text_))); }

 private:
  template <typename Field>
  void Append(const Field& field) {
    if constexpr (std::is_convertible_v<Field, std::string_view>) {
      Append(uint64_t{std::string_view(field).size()});
      text_ += field;
    } else {
      static_assert(std::has_unique_object_representations_v<Field> || std::is_same_v<Field, float>,
                    "padding bytes would make the digest vary");
      text_.append(reinterpret_cast<const char*>(&field), sizeof(field));
    }
  }

  std::string text_;
};

}  // namespace tare
