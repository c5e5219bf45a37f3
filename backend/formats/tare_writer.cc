#include <tare_model_generated.h>

#include <map>
#include <utility>

#include "backend/base/block.h"
#include "backend/formats/tare_file.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

namespace wire = schema::model;
using Builder = flatbuffers::FlatBufferBuilder;
template <typename T>
using Offset = flatbuffers::Offset<T>;

template <typename Range>
auto Numbers(Builder& b, const Range& numbers) {
  return b.CreateVector(std::vector<uint32_t>(numbers.begin(), numbers.end()));
}

Offset<void> Table(Builder&, std::monostate) { return {}; }
Offset<wire::Slope> Table(Builder& b, const Slope& a) { return wire::CreateSlope(b, a.value); }
Offset<wire::Product> Table(Builder& b, const Product& a) { return wire::CreateProduct(b, a.transposed); }
Offset<wire::Reduction> Table(Builder& b, const Reduction& a) { return wire::CreateReduction(b, a.keep_dims); }
Offset<wire::Axis> Table(Builder& b, const Axis& a) { return wire::CreateAxis(b, a.index); }
Offset<wire::NewShape> Table(Builder& b, const NewShape& a) { return wire::CreateNewShape(b, Numbers(b, a.shape)); }
Offset<wire::Permutation> Table(Builder& b, const Permutation& a) {
  return wire::CreatePermutation(b, Numbers(b, a.order));
}
Offset<wire::Resizing> Table(Builder& b, const Resizing& a) {
  return wire::CreateResizing(b, a.height, a.width, a.align_corners);
}

Offset<wire::Convolution> Table(Builder& b, const Convolution& a) {
  const auto window = std::bit_cast<wire::Window>(a.window);
  return wire::CreateConvolution(b, &window, a.groups, a.extra_rows, a.extra_columns);
}

Offset<wire::Pooling> Table(Builder& b, const Pooling& a) {
  const auto window = std::bit_cast<wire::Window>(a.window);
  return wire::CreatePooling(b, &window);
}

Offset<wire::Region> Table(Builder& b, const Region& a) {
  const auto offsets = Numbers(b, a.offsets);
  return wire::CreateRegion(b, offsets, Numbers(b, a.sizes));
}

Offset<wire::Padding> Table(Builder& b, const Padding& a) {
  const auto before = Numbers(b, a.before);
  return wire::CreatePadding(b, before, Numbers(b, a.after), a.fill);
}

template <typename T>
std::pair<wire::Attributes, Offset<void>> AsUnion(Offset<T> table) {
  constexpr wire::Attributes kKind = wire::AttributesTraits<T>::enum_value;  // which has no address to bind to
  return {kKind, table.Union()};
}

Offset<wire::Node> WriteNode(Builder& b, const Node& node) {
  const auto inputs = Numbers(b, node.inputs);
  const auto outputs = Numbers(b, node.outputs);
  const auto [kind, table] = std::visit([&](const auto& a) { return AsUnion(Table(b, a)); }, node.attributes);
  const wire::Limits limits(node.limits.min, node.limits.max);
  return wire::CreateNode(b, static_cast<uint16_t>(node.op), inputs, outputs, kind, table,
                          node.limits == Limits() ? nullptr : &limits);
}

auto WritePorts(Builder& b, const std::vector<Port>& ports) {
  return b.CreateVector<Offset<wire::Port>>(ports.size(), [&](size_t i) {
    return wire::CreatePort(b, ports[i].value, ports[i].dynamic_axes, Numbers(b, ports[i].dim_order), ports[i].scalar);
  });
}

// `constants` maps the graph's constants to the file's.
Offset<wire::Value> WriteValue(Builder& b, const Value& value, std::span<const uint32_t> constants) {
  const auto stored = [&](const std::optional<ConstantSlice>& slice) {
    return slice ? wire::ConstantSlice(constants[slice->constant], slice->offset, slice->size) : wire::ConstantSlice();
  };
  const Quantization& q = value.quantization;
  const wire::ConstantSlice data = stored(value.data);
  const wire::ConstantSlice scales = stored(q.scales);
  return wire::CreateValue(b, static_cast<uint8_t>(value.type), Numbers(b, value.shape), value.data ? &data : nullptr,
                           q.scales ? &scales : nullptr, q.scale, q.zero_point, q.channel_axis, q.group_size,
                           q.row_rank);
}

class Writer {
 public:
  explicit Writer(File& file) : file_(file) {}

  Status AddMethod(NamedGraph method) {
    Graph& graph = method.graph;
    TARE_TRY(Validate(graph));
    std::vector<uint32_t> constants;
    for (Constant& constant : graph.constants) {
      TARE_ASSIGN(constants.emplace_back(), AddConstant(constant).In("'", constant.name, "'"));
      constant.source.reset();
    }
    const auto name = b_.CreateString(method.name);
    const auto values = b_.CreateVector<Offset<wire::Value>>(
        graph.values.size(), [&](size_t i) { return WriteValue(b_, graph.values[i], constants); });
    const auto nodes = b_.CreateVector<Offset<wire::Node>>(graph.nodes.size(),
                                                           [&](size_t i) { return WriteNode(b_, graph.nodes[i]); });
    const auto inputs = WritePorts(b_, graph.inputs);
    methods_.push_back(wire::CreateMethod(b_, name, values, nodes, inputs, WritePorts(b_, graph.outputs)));
    return {};
  }

  Status Finish() {
    const auto methods = b_.CreateVector(methods_);
    b_.Finish(wire::CreateModel(b_, methods, b_.CreateVector(constants_)));
    const Bytes graphs = std::as_bytes(std::span(b_.GetBufferPointer(), b_.GetSize()));
    TARE_TRY(file_.Write(end_, graphs));
    const TareFileHeader header{.graphs_offset = end_, .graphs_size = graphs.size(), .graphs_digest = DigestOf(graphs)};
    TARE_TRY(file_.Write(0, BytesOf(header)));
    return file_.Sync();
  }

 private:
  Result<uint32_t> AddConstant(const Constant& constant) {
    if (constant.source == nullptr) return BadArgument("its source has been released");
    ContentCheck check(constant.hash);
    DigestStream stream;
    uint64_t written = 0;
    TARE_TRY(ReadInPieces(constant, [&](const SharedBytes& piece) {
      check.Add(piece.bytes);
      stream.Add(piece.bytes);
      return file_.Write(end_ + std::exchange(written, written + piece.bytes.size()), piece.bytes);
    }));
    TARE_TRY(check.Finish());
    const auto [known, is_new] = by_digest_.try_emplace(stream.Finish(), constants_.size());
    if (is_new) {
      const wire::Digest digest(known->first.low, known->first.high);
      constants_.push_back(wire::CreateConstant(b_, b_.CreateString(constant.name), end_, constant.size, &digest));
      end_ = RoundUp(end_ + constant.size, kAlignment);
    } else {
      TARE_TRY(file_.Truncate(end_));
    }
    return known->second;
  }

  File& file_;
  uint64_t end_ = sizeof(TareFileHeader);
  Builder b_;
  std::vector<Offset<wire::Method>> methods_;
  std::vector<Offset<wire::Constant>> constants_;
  std::map<Digest, uint32_t> by_digest_;
};

Status Write(File& file, std::vector<NamedGraph>& methods) {
  TARE_TRY(file.Truncate(0));
  Writer writer(file);
  for (NamedGraph& method : methods) {
    const std::string name = method.name;
    if (std::ranges::count(methods, name, &NamedGraph::name) != 1 || name.empty()) {
      return BadArgument("each method needs a name of its own, and '", name, "' is not one");
    }
    TARE_TRY(writer.AddMethod({name, std::move(method.graph)}).In("method '", name, "'"));
  }
  return writer.Finish();
}

}  // namespace

Status WriteTareFile(const std::string& path, std::vector<NamedGraph> methods, FileSystem& file_system) {
  return CatchOutOfMemory([&]() -> Status {
    const std::string partial = path + ".partial";
    TARE_ASSIGN(const std::unique_ptr<File> file, file_system.Open(partial, FileSystem::Mode::kCreate));
    if (const Result<bool> locked = file->TryLock(); locked.ok() && !*locked) {
      return IoError("another process is writing ", path);
    }
    Status status = CatchOutOfMemory([&] { return Write(*file, methods); });
    if (status.ok()) status = file_system.Rename(partial, path);
    if (!status.ok()) (void)file_system.Remove(partial);
    return status;
  });
}

}  // namespace tare
