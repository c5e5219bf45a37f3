#include "backend/compiler/state_file.h"

#include <utility>

#include "backend/formats/partial_file.h"
#include "backend/graph/structure.h"

namespace tare {
namespace {

using StateMagic = std::array<char, 8>;
constexpr StateMagic kStateMagic = {'T', 'a', 'r', 'e', 'S', 't', 'a', 't'};

// The note and the state lie between this and a second copy of the magic.
struct StateHeader {
  static constexpr uint64_t kVersion = 1;

  StateMagic magic = kStateMagic;
  uint64_t version = kVersion;
  Digest model;
  Digest state;
  Digest note;
  uint64_t note_bytes = 0;
};

// Entries' keys cover the weights, and the engines and kernels that they are packed for.
Digest DigestOfModel(const Executable& executable) {
  Fingerprint fingerprint = FingerprintStructure(executable.graph());
  for (const Audit::Entry& entry : executable.audit().entries) fingerprint.Add(entry.key);
  return fingerprint.Finish();
}

// A mistyped path must not cost the user a file. A damaged state file keeps one of its magics, or is zeros after a
// power loss.
Status CheckReplaceable(const std::string& path, FileSystem& file_system) {
  if (!file_system.Identify(path).ok()) return {};
  TARE_ASSIGN(const std::unique_ptr<File> file, file_system.Open(path, FileSystem::Mode::kRead));
  TARE_ASSIGN(const uint64_t size, file->Size());
  if (size == 0) return {};
  StateMagic first{}, last{};
  const size_t length = std::min<uint64_t>(size, sizeof(StateMagic));
  TARE_TRY(file->Read(0, WritableBytesOf(first).first(length)));
  TARE_TRY(file->Read(size - length, WritableBytesOf(last).first(length)));
  const bool is_zeros = first == StateMagic{} && last == StateMagic{};
  if (std::equal(first.begin(), first.begin() + length, kStateMagic.begin()) || last == kStateMagic || is_zeros)
    return {};
  return BadArgument(path, " exists and is not a saved state, so it is left as it is; choose another name");
}

// Gathers small writes, and digests them while they are in the CPU's cache.
class DigestingWriter {
 public:
  DigestingWriter(File& file, uint64_t offset) : file_(file), end_(offset) {}

  Status Add(Bytes bytes) {
    pending_.insert(pending_.end(), bytes.begin(), bytes.end());
    return pending_.size() < kWriteBytes ? Status() : Flush();
  }

  Result<Digest> Finish() {
    TARE_TRY(Flush());
    TARE_TRY(file_.Write(end_, BytesOf(kStateMagic)));
    return digest_.Finish();
  }

 private:
  static constexpr size_t kWriteBytes = 256 << 10;

  Status Flush() {
    digest_.Add(pending_);
    TARE_TRY(file_.Write(std::exchange(end_, end_ + pending_.size()), pending_));
    pending_.clear();
    return {};
  }

  File& file_;
  uint64_t end_;
  std::vector<std::byte> pending_;
  DigestStream digest_;
};

Status ReadState(Executable& executable, const File& file, std::vector<std::byte>& intact_note) {
  TARE_ASSIGN(const uint64_t size, file.Size());
  StateHeader header;
  if (size < sizeof(header) + sizeof(StateMagic)) return DamagedState();
  TARE_TRY(file.Read(0, WritableBytesOf(header)));
  if (header.magic != kStateMagic) return BadModel("it is no saved state");
  const uint64_t end = size - sizeof(StateMagic);
  if (!Fits(sizeof(header), header.note_bytes, end)) return DamagedState();
  std::vector<std::byte> note(header.note_bytes);
  TARE_TRY(file.Read(sizeof(header), note));
  if (DigestOf(note) != header.note) return DamagedState();
  intact_note = std::move(note);
  if (header.version != StateHeader::kVersion || header.model != DigestOfModel(executable)) {
    return BadModel("it was saved by another model, engine, kind of CPU or version of Tare");
  }

  uint64_t at = sizeof(header) + header.note_bytes;
  DigestStream digest;
  const StateReader read = [&](std::span<std::byte> into) {
    if (!Fits(at, into.size(), end)) return DamagedState();
    TARE_TRY(file.Read(std::exchange(at, at + into.size()), into));
    digest.Add(into);
    return Status();
  };
  Status restored = CatchOutOfMemory([&] { return executable.RestoreState(read); });
  if (restored.ok() && (at != end || digest.Finish() != header.state)) restored = DamagedState();
  if (!restored.ok()) TARE_TRY(executable.ResetState());
  return restored;
}

}  // namespace

Status SaveStateFile(const Executable& executable, Bytes note, const std::string& path, FileSystem& file_system) {
  TARE_TRY(CheckReplaceable(path, file_system));
  TARE_ASSIGN(const std::unique_ptr<PartialFile> partial, PartialFile::Create(path, file_system));
  // It holds what a user wrote. Some file systems have no permissions to set.
  if (Result<Permissions> permissions = partial->file().GetPermissions(); permissions.ok()) {
    permissions->mode = 0600;
    (void)partial->file().SetPermissions(*permissions);
  }
  TARE_TRY(partial->file().Write(sizeof(StateHeader), note));
  DigestingWriter body(partial->file(), sizeof(StateHeader) + note.size());
  TARE_TRY(executable.SaveState([&](Bytes bytes) { return body.Add(bytes); }));
  StateHeader header{.model = DigestOfModel(executable), .note = DigestOf(note), .note_bytes = note.size()};
  TARE_ASSIGN(header.state, body.Finish());
  TARE_TRY(partial->file().Write(0, BytesOf(header)));
  return partial->Publish();
}

Status RestoreStateFile(Executable& executable, const std::string& path, std::vector<std::byte>& note,
                        FileSystem& file_system) {
  note.clear();
  TARE_ASSIGN(const std::unique_ptr<File> file, file_system.Open(path, FileSystem::Mode::kRead));
  return ReadState(executable, *file, note).In(path);
}

}  // namespace tare
