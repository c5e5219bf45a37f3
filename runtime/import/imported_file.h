#pragma once

#include <pthreadpool.h>

#include "backend/formats/tare_tables.h"
#include "runtime/import/decoder_graph.h"

namespace tare::importer {

// The unpacked .tare file of a checkpoint, which exists only as it is read. Until ResolveDigests, its tables have
// placeholders for the digests of weights.
class ImportedFile final : public Source {
 public:
  // The graph must be valid.
  ImportedFile(DecoderPlan plan, const std::optional<SharedBytes>& tokenizer);

  uint64_t size() const { return pieces_.rbegin()->first + pieces_.rbegin()->second.size; }
  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override;

  // Converts what is left, and maps each placeholder to the real digest. No read may overlap it.
  Result<std::map<Digest, Digest>> ResolveDigests();
  // Writes the header last.
  Status WriteTo(File& file, pthreadpool_t pool);

 private:
  StoredConstant Append(const Constant& constant);
  void PlaceTables();

  std::vector<std::shared_ptr<TensorConverter>> converters_;
  std::map<uint64_t, Constant> pieces_;  // by offset; zeros lie between them
  uint64_t tables_offset_;
  TareTables tables_;
};

}  // namespace tare::importer
