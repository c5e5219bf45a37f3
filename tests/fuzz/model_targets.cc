// Model files, through compile and run on both engines.

#include "backend/compiler/compile.h"
#include "backend/formats/payload_reader.h"
#include "backend/formats/tare_file.h"
#include "backend/graph/elements.h"
#include "backend/graph/validate.h"
#include "backend/packed/packed_file.h"
#include "backend/packed/verify.h"
#include "tests/fuzz/targets.h"

namespace tare::fuzz {
namespace {

constexpr uint64_t kMaxBytes = 1 << 18;  // of a run or of an invented constant, to keep each input quick
constexpr std::byte kFiller{0x3c};       // repeated, a small normal number in every float format

using Buffers = std::vector<std::vector<std::byte>>;

// A copy of exactly the input's size, so that a read past its end is caught.
ModelBytes AsModel(std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<std::vector<std::byte>>(std::move(bytes));
  return ModelBytes::FromMemory("input", {*owner, owner});
}
ModelBytes AsModel(Bytes bytes) { return AsModel(std::vector(bytes.begin(), bytes.end())); }

Result<Buffers> RunInto(Executable& executable, std::byte background) {
  Buffers inputs;
  Buffers outputs;
  std::vector<const void*> from;
  std::vector<void*> to;
  for (const Port& port : executable.graph().inputs) {
    std::vector<std::byte>& input = inputs.emplace_back(executable.byte_size(port), kFiller);
    // Counting up, integers serve as indices and as positions.
    const DataType type = executable.graph().values[port.value].type;
    const bool counts = type == DataType::kInt32 || type == DataType::kInt64 || type == DataType::kBool;
    for (int64_t i = 0; counts && i * ElementSize(type) < input.size(); ++i) {
      StoreElements<int64_t>(type, {&i, 1}, &input[i * ElementSize(type)]);
    }
    from.push_back(input.data());
  }
  for (const Port& port : executable.graph().outputs) {
    to.push_back(outputs.emplace_back(executable.byte_size(port), background).data());
  }
  if (!executable.states().empty()) TARE_TRY(executable.ResetState());
  TARE_TRY(executable.Run(from, to));
  return outputs;
}

// At the declared shapes, or with every axis that may vary cut to `limit`.
bool RunAt(Executable& executable, size_t limit) {
  std::vector<Shape> shapes;
  for (const Port& port : executable.graph().inputs) {
    Shape& shape = shapes.emplace_back(executable.graph().values[port.value].shape);
    for (size_t axis = 0; axis < shape.rank(); ++axis) {
      if ((port.dynamic_axes >> axis & 1) != 0) shape[axis] = std::min(shape[axis], limit);
    }
  }
  if (!executable.Reshape(shapes).ok()) return false;
  // The limit on a run leaves out the caller's own buffers.
  const auto too_large = [&](const Port& port) { return executable.byte_size(port) > kMaxBytes; };
  const Graph& graph = executable.graph();
  if (std::ranges::any_of(graph.inputs, too_large) || std::ranges::any_of(graph.outputs, too_large)) return false;
  const Result<Buffers> first = RunInto(executable, std::byte{0});
  const Result<Buffers> second = RunInto(executable, std::byte{0xff});
  Require(first.ok() == second.ok() && (!first.ok() || *first == *second),
          "a run writes every output byte, repeatably");
  return first.ok();
}

bool CompileAndRun(const Graph& graph) {
  bool ran = false;
  for (EngineChoice engine : {EngineChoice::kXnnpack, EngineChoice::kNative}) {
    const auto executable = Compile(graph, {.pick_engine = PickEngine(engine), .max_run_bytes = kMaxBytes});
    Require(executable.status().code() != Code::kCacheBypassed, "no model trips the cache assertion");
    if (!executable.ok()) continue;
    for (size_t limit : {size_t{3}, size_t{kMaxExtent}, size_t{0}, size_t{1}}) ran |= RunAt(**executable, limit);
  }
  return ran;
}

bool RunEveryMethod(const ModelBytes& model, std::span<const ModelBytes> data = {}) {
  const Result<std::unique_ptr<ModelFile>> file = ModelFile::Open(model, data);
  if (!file.ok()) return false;
  bool ran = false;
  for (const std::string& method : (*file)->methods()) {
    if (const Result<Graph> graph = (*file)->ReadMethod(method); graph.ok()) ran |= CompileAndRun(*graph);
  }
  return ran;
}

}  // namespace

bool FuzzProgram(Bytes input) { return RunEveryMethod(AsModel(input)); }

bool FuzzDataFile(Bytes input) {
  static const Result<ModelBytes> kProgram = ModelBytes::FromPath(TARE_TESTS_DIR "/cases/data_file/model.pte");
  const ModelBytes data = AsModel(input);
  return RunEveryMethod(*kProgram, {&data, 1});
}

// Named data is invented to fit, so that mutated shapes get past its size and hash.
bool FuzzPayload(Bytes input) {
  const auto invent = [](std::string_view name, uint64_t size) -> Result<Constant> {
    if (size > kMaxBytes) return Unsupported("too large to invent");
    return Constant::CopyOf(std::string(name), std::vector(size, kFiller));
  };
  const Result<Payload> payload = ReadPayload(AsModel(input), invent);
  return payload.ok() && CompileAndRun(payload->graph);
}

// The header's digest is put right, or no mutation of the graphs would get past it.
bool FuzzTareFile(Bytes input) {
  std::vector bytes(input.begin(), input.end());
  if (input.size() >= sizeof(TareFileHeader)) {
    auto header = LoadUnaligned<TareFileHeader>(input, 0);
    if (Fits(header.graphs_offset, header.graphs_size, input.size())) {
      header.graphs_digest = DigestOf(input.subspan(header.graphs_offset, header.graphs_size));
      std::ranges::copy(BytesOf(header), bytes.begin());
    }
  }
  return RunEveryMethod(AsModel(std::move(bytes)));
}

// So are a packed model's checksums and the digest of its table.
static std::vector<std::byte> Resealed(Bytes input) {
  std::vector bytes(input.begin(), input.end());
  if (input.size() < sizeof(PackedHeader)) return bytes;
  auto header = LoadUnaligned<PackedHeader>(input, 0);
  if (header.table_offset < sizeof(header) || !Fits(header.table_offset, header.table_size, input.size())) return bytes;
  Result<PackedTable> table =
      PackedTable::Parse(AsModel(input.subspan(header.table_offset, header.table_size)), header.table_offset);
  if (!table.ok()) return bytes;
  for (size_t chunk = 0; chunk < table->checksums.size(); ++chunk) {
    const uint64_t start = PackedTable::ChunkStart(chunk),
                   end = std::min(PackedTable::ChunkStart(chunk + 1), header.table_offset);
    table->checksums[chunk] = PackedTable::ChecksumOf(input.subspan(start, end - start));
  }
  const SharedBytes sealed = table->Serialize();
  header.table_size = sealed.bytes.size();
  header.digest = header.DigestWith(sealed.bytes);
  bytes.resize(header.table_offset);
  bytes.insert(bytes.end(), sealed.bytes.begin(), sealed.bytes.end());
  std::ranges::copy(BytesOf(header), bytes.begin());
  return bytes;
}

bool FuzzPackedFile(Bytes input) {
  const ModelBytes file = AsModel(Resealed(input));
  const auto packed = PackedFile::Open(file);
  if (!packed.ok()) return false;
  for (const ModelBytes& source : (*packed)->SourceFiles()) {
    if (source.size() > kMaxBytes) return false;
    const Result<SharedBytes> whole = source.source->Read(0, source.size());
    const uint64_t from = source.size() / 3;
    const Result<SharedBytes> part = source.source->Read(from, from);
    Require(!whole.ok() || (part.ok() && std::ranges::equal(part->bytes, whole->bytes.subspan(from, from))),
            "a part of a source reads back as it does in the whole");
  }
  const auto model = ModelFile::Open(file);
  return model.ok() && RunEveryMethod(file) && VerifyModel(**model, nullptr).ok();
}

}  // namespace tare::fuzz
