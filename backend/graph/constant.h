#pragma once

// A constant is a handle: a size, a hash and a Source to read from. Passes and the planner work on handles, so a warm
// load never reads a weight, and a cold one reads each only while it packs it.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "backend/base/block.h"
#include "backend/base/bytes.h"
#include "backend/base/digest.h"
#include "backend/base/sha256.h"
#include "backend/base/status.h"

namespace tare {

// Where the unpacked bytes of constants come from. Reads may overlap.
class Source {
 public:
  virtual ~Source() = default;

  // The bytes are released when the last copy of the result goes.
  virtual Result<SharedBytes> Read(uint64_t offset, uint64_t size) const = 0;
  // False if reading a part costs as much memory as reading the whole constant.
  virtual bool reads_in_slices() const { return true; }
  // For a reader of tables, which looks at no constant. Those inside may read as zeros.
  virtual Result<SharedBytes> ReadTables(uint64_t offset, uint64_t size) const { return Read(offset, size); }
  // What just these bytes hash to, if that is known without reading them.
  virtual std::optional<Digest> KnownDigest(uint64_t /*offset*/, uint64_t /*size*/) const { return std::nullopt; }
};

// Bytes that are in memory already, and are let go when the source is.
class MemorySource final : public Source {
 public:
  explicit MemorySource(SharedBytes memory) : memory_(std::move(memory)) {}

  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override;

 private:
  SharedBytes memory_;
};

// What the model says a constant's bytes hash to. Without one, the constant is read and hashed at every load.
using ContentHash = std::variant<std::monostate, Digest, Sha256>;

// All or part of one of a graph's constants.
struct ConstantSlice {
  uint32_t constant = 0;
  uint64_t offset = 0;
  uint64_t size = 0;

  friend bool operator==(const ConstantSlice&, const ConstantSlice&) = default;
};

// How a folded constant follows from others, none of them folded. It is computed only when the cache lacks it.
struct Recipe {
  Digest steps;           // with the contents of `inputs`, it decides the result
  bool is_exact = false;  // every CPU gets the same bits
  std::vector<ConstantSlice> inputs;
  std::function<Result<Block>(std::span<const SharedBytes> inputs)> compute;
};

// A handle to a weight, a table of scales or any other constant. It holds no bytes.
struct Constant {
  std::string name;
  uint64_t size = 0;
  ContentHash hash;
  std::shared_ptr<const Source> source;
  uint64_t offset = 0;  // within the source
  bool named = false;   // stored under `name` in an ExecuTorch program or data file

  bool is_generated = false;             // by Tare, and not the model's own
  std::shared_ptr<const Recipe> recipe;  // in place of a source
  uint64_t bytes_hashed = 0;             // by this load, because the model has no hash for it
  std::optional<uint32_t> duplicate_of;  // the constant with equal bytes that serves in its place

  static Constant CopyOf(std::string name, Bytes bytes);
};

// Small enough to come from the heap, and to be hashed before it leaves a core's cache.
inline constexpr uint64_t kCacheSizedPiece = 60 << 10;

// Hands the constant to `consume` a piece at a time, so that little of it is in memory at once.
template <typename Consumer>
Status ReadInPieces(const Constant& constant, uint64_t piece_size, const Consumer& consume) {
  const uint64_t step = constant.source->reads_in_slices() ? piece_size : constant.size;
  for (uint64_t at = 0; at < constant.size; at += step) {
    TARE_ASSIGN(const SharedBytes piece,
                constant.source->Read(constant.offset + at, std::min(step, constant.size - at)));
    TARE_TRY(consume(piece));
  }
  return {};
}

// Compares bytes that arrive in pieces with the hash that a constant declares, if it declares one.
class ContentCheck {
 public:
  explicit ContentCheck(const ContentHash& expected);

  void Add(Bytes bytes);
  Status Finish();

 private:
  ContentHash expected_;
  std::variant<std::monostate, DigestStream, Sha256Stream> stream_;
};

// Reads all of a constant, a piece at a time, to compare it with its hash.
Status CheckContents(const Constant& constant, uint64_t piece_size = kCacheSizedPiece);

}  // namespace tare
