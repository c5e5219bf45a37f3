#include "backend/packed/body_writer.h"

#include "backend/base/thread_pool.h"

namespace tare {
namespace {

constexpr uint64_t kStripeBytes = 1 << 20;

// A folded constant is computed whole, and kept by the result.
Result<Constant> Readable(std::span<const Constant> constants, uint32_t index) {
  Constant constant = constants[index];
  if (constant.recipe == nullptr) return constant;
  std::vector<SharedBytes> inputs;
  for (const auto& [input, offset, size] : constant.recipe->inputs) {
    TARE_ASSIGN(inputs.emplace_back(), constants[input].source->Read(constants[input].offset + offset, size));
  }
  TARE_ASSIGN(Block folded, constant.recipe->compute(inputs));
  constant.source = std::make_shared<MemorySource>(std::move(folded).Share());
  return constant;
}

Result<SharedBytes> ReadRuns(const Source& source, uint64_t start, const Runs& runs) {
  if (runs.count == 1) return source.Read(start + runs.offset, runs.size);
  TARE_ASSIGN(Block gathered, Block::Allocate(runs.count * runs.size));
  for (uint64_t i = 0; i < runs.count; ++i) {
    TARE_ASSIGN(const SharedBytes run, source.Read(start + runs.offset + i * runs.stride, runs.size));
    std::ranges::copy(run.bytes, gathered.data() + i * runs.size);
  }
  return std::move(gathered).Share();
}

}  // namespace

Status BodyWriter::WriteEntry(size_t index) const {
  const auto& [graph, use] = plan_.work()[index];
  const auto& [key, offset, layout] = plan_.table().entries[index];
  const std::vector<ConstantSlice>& slices = use->job.sources;
  std::vector<Constant> constants;
  for (const ConstantSlice& slice : slices) {
    TARE_ASSIGN(constants.emplace_back(), Readable(graph->constants, slice.constant));
  }
  const uint64_t step = layout.ChannelsIn(kStripeBytes);
  for (uint64_t first = 0; first < layout.channels; first += step) {
    const Stripe stripe{first, std::min(step, layout.channels - first)};
    std::vector<SharedBytes> sources;
    for (size_t i = 0; i < slices.size(); ++i) {
      const Runs runs = layout.RunsOf(i, slices[i].size, stripe);
      TARE_ASSIGN(
          sources.emplace_back(),
          ReadRuns(*constants[i].source, constants[i].offset + slices[i].offset, runs).In("'", constants[i].name, "'"));
    }
    const Result<Block> packed = use->job.pack(sources, nullptr);
    TARE_TRY(first == 0 ? packed.status() : packed.status().In("counting from channel ", first));
    TARE_TRY(file_.Write(start_ + offset + layout.BytesOf(first), packed->bytes()));
    TARE_TRY(meter_.Advance(packed->size()));
  }
  return {};
}

// Entries of one constant, such as experts, go to one thread and in order: a converting source is fast only in order.
Status BodyWriter::WriteEntries() const {
  struct Task {
    std::vector<size_t> entries;
    uint64_t bytes = 0;
  };
  std::vector<Task> tasks;
  std::map<std::pair<const Source*, uint64_t>, size_t> by_constant;
  for (size_t i = 0; i < plan_.work().size(); ++i) {
    const auto& [graph, use] = plan_.work()[i];
    const Constant& constant = graph->constants[use->job.sources[0].constant];
    const auto [known, is_new] = by_constant.try_emplace({constant.source.get(), constant.offset}, tasks.size());
    Task& task = is_new ? tasks.emplace_back() : tasks[known->second];
    task.entries.push_back(i);
    task.bytes += use->job.stored->bytes();
  }
  std::ranges::stable_sort(tasks, std::greater(), &Task::bytes);
  return ForEachInParallel(pool_, tasks.size(), [&](size_t task) -> Status {
    for (const size_t entry : tasks[task].entries) TARE_TRY(WriteEntry(entry));
    return {};
  });
}

Status BodyWriter::WriteRemainders() const {
  for (size_t i = 0; i < plan_.table().files.size(); ++i) {
    const PackedTable::SourceFile& stored = plan_.table().files[i];
    uint64_t from = 0, to = start_ + stored.remainder_offset;
    const auto copy_until = [&](uint64_t end) -> Status {
      TARE_ASSIGN(const ModelBytes kept, plan_.model().files()[i].Part(from, end - from, "the model"));
      return CopyInto(file_, std::exchange(to, to + kept.size()), kept, meter_);
    };
    for (const PackedTable::Hole& hole : stored.holes) {
      TARE_TRY(copy_until(hole.offset));
      from = hole.end();
    }
    TARE_TRY(copy_until(stored.size));
  }
  return {};
}

Result<std::vector<uint64_t>> BodyWriter::Checksums() const {
  constexpr uint64_t kTaskChunks = kStripeBytes / PackedTable::kChunkBytes;
  std::vector<uint64_t> checksums(PackedTable::ChunksBefore(plan_.body_end()));
  TARE_TRY(ForEachInParallel(pool_, RoundUp(checksums.size(), kTaskChunks) / kTaskChunks, [&](size_t task) -> Status {
    std::vector<std::byte> bytes;
    uint64_t read = 0;
    for (uint64_t chunk = task * kTaskChunks; chunk < std::min<uint64_t>((task + 1) * kTaskChunks, checksums.size());
         ++chunk) {
      const uint64_t offset = PackedTable::ChunkStart(chunk);
      bytes.resize(std::min(PackedTable::ChunkStart(chunk + 1), plan_.body_end()) - offset);
      TARE_TRY(file_.Read(start_ + offset, bytes));
      checksums[chunk] = PackedTable::ChecksumOf(bytes);
      read += bytes.size();
    }
    return meter_.Advance(read);
  }));
  return checksums;
}

Status CopyInto(File& file, uint64_t offset, const ModelBytes& from, ProgressMeter& meter) {
  // Reading a part of transposed weights back costs as much as reading them all.
  constexpr uint64_t kPieceBytes = 8 << 20;
  return ReadInPieces(from.AsConstant({}), kPieceBytes, [&](const SharedBytes& piece) {
    TARE_TRY(file.Write(std::exchange(offset, offset + piece.bytes.size()), piece.bytes));
    return meter.Advance(piece.bytes.size());
  });
}

}  // namespace tare
