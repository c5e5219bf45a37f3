// A cache file, through every way of reading and mending it.

#include "backend/cache/weight_cache.h"
#include "tests/fuzz/targets.h"
#include "tests/support/watched_file_system.h"
#include "tools/tensors/files.h"

namespace tare::fuzz {
namespace {

using cache::kHeaderSize;

// Gives whatever looks like a header the checksums that it should have, so that its fields are believed.
// Returns the keys that the file then seems to hold.
std::vector<Digest> ForgeChecksums(File& file, Bytes contents) {
  std::vector<Digest> keys;
  if (contents.size() < kHeaderSize) return keys;
  (void)cache::WriteFileHeader(file, LoadUnaligned<cache::FileHeader>(contents, 0));
  for (size_t at = kHeaderSize; at + kHeaderSize <= contents.size(); at += kAlignment) {
    auto header = LoadUnaligned<cache::RecordHeader>(contents, at);
    if (header.kind != cache::RecordKind::kEntry && header.kind != cache::RecordKind::kIndex) continue;
    if (header.size < contents.size() && Fits(at, cache::RecordSize(header.size), contents.size())) {
      header.payload_checksum = cache::ChecksumOf(contents.subspan(at + kHeaderSize, cache::PaddedSize(header.size)));
    }
    (void)cache::WriteRecordHeader(file, at, header);
    keys.push_back(header.key);
  }
  return keys;
}

bool Holds(const WeightCache::Entry& entry, Bytes expected) {
  return entry != nullptr && entry->mapped && std::ranges::equal(entry->data.bytes, expected);
}

}  // namespace

bool FuzzCacheFile(Bytes input) {
  const Result<tools::ScratchFolder> folder = tools::ScratchFolder::Make();
  Require(folder.ok(), "there is a scratch folder");
  const std::string path = *folder / "cache";
  const Result<std::unique_ptr<File>> file = HostFileSystem().Open(path, FileSystem::Mode::kCreatePrivate);
  Require(file.ok() && (*file)->Write(0, input).ok(), "the scratch folder takes the input");
  // A file's size is a multiple of 64, so a trailing byte or two can choose how it is treated.
  const bool forge = input.size() % 2 == 0;
  const std::vector<Digest> keys = forge ? ForgeChecksums(**file, input) : std::vector<Digest>();

  test::WatchedFileSystem without_syncs;
  const CacheOptions options{.verify_weights = input.size() % 4 < 2, .file_system = &without_syncs};
  const Digest key = DigestOf(input);  // which the input cannot contain
  bool found = false;
  {
    WeightCache cache(path, options);
    for (const Digest& held : keys) {
      const WeightCache::Entry entry = cache.Find(held);
      if (entry != nullptr) (void)DigestOf(entry->data.bytes);  // touches every byte
      found |= entry != nullptr;
    }
    (void)cache.Verify();
    Require(Holds(cache.Store({key, key.low}, *Block::CopyOf(BytesOf(key))), BytesOf(key)), "any file takes an entry");
  }
  WeightCache cache(path, options);
  Require(Holds(cache.Find(key), BytesOf(key)), "the next launch is warm");
  Require(cache.Prune().ok(), "any file can be pruned");
  const Result<CacheInfo> pruned = cache.Verify();
  Require(pruned.ok() && pruned->damage.empty() && Holds(cache.Find(key), BytesOf(key)), "pruning leaves a sound file");
  return found;
}

}  // namespace tare::fuzz
