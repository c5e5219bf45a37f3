#include <tare_model_generated.h>

#include <unordered_map>

#include "backend/formats/flatbuffer.h"
#include "backend/formats/tare_file.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

namespace wire = schema::model;

// The verifier checks that a struct is inside the buffer, but not that it is aligned.
template <typename Struct>
Struct CopyOf(const Struct* stored) {
  return LoadUnaligned<Struct>({reinterpret_cast<const std::byte*>(stored), sizeof(Struct)}, 0);
}

Window WindowOf(const wire::Window* stored) { return std::bit_cast<Window>(*stored); }

Result<Attributes> AttributesOf(const wire::Node& node) {
  if (const auto* t = node.attributes_as_Slope()) return Slope{t->value()};
  if (const auto* t = node.attributes_as_Product()) return Product{t->transposed()};
  if (const auto* t = node.attributes_as_Pooling()) return Pooling{WindowOf(t->window())};
  if (const auto* t = node.attributes_as_Reduction()) return Reduction{t->keep_dims()};
  if (const auto* t = node.attributes_as_Resizing()) return Resizing{t->height(), t->width(), t->align_corners()};
  if (const auto* t = node.attributes_as_Axis()) return Axis{t->index()};
  if (const auto* t = node.attributes_as_Norm()) return Norm{t->epsilon()};
  if (const auto* t = node.attributes_as_Heads()) return Heads{t->size(), t->capacity(), t->window()};
  if (const auto* t = node.attributes_as_LengthLimit()) return LengthLimit{t->tokens()};
  if (const auto* t = node.attributes_as_Routing()) return Routing{t->experts_per_token(), t->normalize()};
  if (const auto* t = node.attributes_as_Convolution()) {
    return Convolution{WindowOf(t->window()), t->groups(), t->extra_rows(), t->extra_columns()};
  }
  if (const auto* t = node.attributes_as_Permutation()) {
    TARE_ASSIGN(const Shape order, ShapeIn(t->order()));
    return Permutation{order};
  }
  if (const auto* t = node.attributes_as_NewShape()) {
    TARE_ASSIGN(const Shape shape, ShapeIn(t->shape()));
    return NewShape{shape};
  }
  if (const auto* t = node.attributes_as_Region()) {
    TARE_ASSIGN(const Shape offsets, ShapeIn(t->offsets()));
    TARE_ASSIGN(const Shape sizes, ShapeIn(t->sizes()));
    return Region{offsets, sizes};
  }
  if (const auto* t = node.attributes_as_Padding()) {
    TARE_ASSIGN(const Shape before, ShapeIn(t->before()));
    TARE_ASSIGN(const Shape after, ShapeIn(t->after()));
    return Padding{before, after, t->fill()};
  }
  return Attributes();
}

Result<std::vector<ValueId>> OperandsIn(const flatbuffers::Vector<uint32_t>* ids) {
  constexpr size_t kMostOperands = 16;
  if (OrEmpty(ids).size() > kMostOperands) return BadModel("has ", ids->size(), " operands");
  return std::vector<ValueId>(OrEmpty(ids).begin(), OrEmpty(ids).end());
}

Result<Node> NodeOf(const wire::Node& stored, uint32_t number) {
  if (!IsStored(static_cast<Op>(stored.op())))
    return Unsupported("operator ", stored.op(), " is unknown to this version of Tare");
  Node node{.op = static_cast<Op>(stored.op()), .number = number};
  TARE_ASSIGN(node.inputs, OperandsIn(stored.inputs()));
  TARE_ASSIGN(node.outputs, OperandsIn(stored.outputs()));
  TARE_ASSIGN(node.attributes, AttributesOf(stored));
  if (stored.limits() != nullptr) node.limits = {stored.limits()->min(), stored.limits()->max()};
  return node;
}

Result<std::vector<Port>> PortsIn(const flatbuffers::Vector<flatbuffers::Offset<wire::Port>>* stored) {
  std::vector<Port> ports;
  for (const wire::Port* port : OrEmpty(stored)) {
    TARE_ASSIGN(const Shape order, ShapeIn(port->dim_order()));
    ports.push_back({port->value(), port->dynamic_axes(), order, port->scalar()});
  }
  return ports;
}

class TareFile final : public ModelFile {
 public:
  TareFile(ModelBytes file, ModelBytes graphs, const wire::Model& root)
      : file_(std::move(file)), graphs_(std::move(graphs)), root_(root) {
    for (const wire::Method* method : OrEmpty(root.methods())) methods_.emplace_back(TextOf(method->name()));
  }

  Result<ModelBytes> Metadata(std::string_view name) const override {
    for (const wire::Constant* entry : OrEmpty(root_.metadata())) {
      if (TextOf(entry->name()) != name) continue;
      TARE_ASSIGN(const ModelBytes stored, file_.Part(entry->offset(), entry->size(), name));
      TARE_ASSIGN(const SharedBytes read, stored.source->Read(stored.offset, stored.size()));
      TARE_ASSIGN(Block copy, Block::CopyOf(read.bytes));
      if (DigestOf(copy.bytes()) != std::bit_cast<Digest>(CopyOf(entry->digest()))) {
        return BadModel("the model's ", name, " is damaged");
      }
      return ModelBytes::FromMemory(std::string(name), std::move(copy).Share());
    }
    return ModelFile::Metadata(name);
  }

  bool HasMetadata(std::string_view name) const override {
    return std::ranges::any_of(OrEmpty(root_.metadata()),
                               [&](const wire::Constant* entry) { return TextOf(entry->name()) == name; });
  }

 private:
  // A method's graph has only the constants that it uses.
  struct PartialGraph {
    Graph graph;
    std::unordered_map<uint32_t, uint32_t> constants;  // by their index in the file
  };

  Result<std::optional<ConstantSlice>> SliceOf(const wire::ConstantSlice* stored, PartialGraph& partial) const {
    if (stored == nullptr) return std::nullopt;
    const wire::ConstantSlice slice = CopyOf(stored);
    const auto [index, is_new] = partial.constants.try_emplace(slice.constant(), partial.graph.constants.size());
    if (is_new) {
      TARE_ASSIGN(const wire::Constant* entry, TableAt(root_.constants(), slice.constant(), "constant"));
      const std::string name(TextOf(entry->name()));
      TARE_ASSIGN(const ModelBytes bytes, file_.Part(entry->offset(), entry->size(), name));
      Constant constant = bytes.AsConstant(name);
      constant.hash = std::bit_cast<Digest>(CopyOf(entry->digest()));
      partial.graph.AddConstant(std::move(constant));
    }
    return ConstantSlice{index->second, slice.offset(), slice.size()};
  }

  Status AddValue(const wire::Value& stored, PartialGraph& partial) const {
    Value value{
        .type = static_cast<DataType>(stored.type()),
        .quantization = {
            stored.scale(), stored.zero_point(), {}, stored.channel_axis(), stored.group_size(), stored.row_rank()}};
    TARE_ASSIGN(value.shape, ShapeIn(stored.shape()));
    TARE_ASSIGN(value.data, SliceOf(stored.data(), partial));
    TARE_ASSIGN(value.quantization.scales, SliceOf(stored.scales(), partial));
    partial.graph.AddValue(value);
    return {};
  }

  Result<Graph> ReadGraph(size_t index) const override {
    const wire::Method& method = *root_.methods()->Get(index);
    const auto& values = OrEmpty(method.values());
    const auto& nodes = OrEmpty(method.nodes());
    TARE_TRY(CheckGraphSize(nodes.size(), values.size()));
    PartialGraph partial;
    Graph& graph = partial.graph;
    for (uint32_t i = 0; i < values.size(); ++i) TARE_TRY(AddValue(*values[i], partial).In("value ", i));
    for (uint32_t i = 0; i < nodes.size(); ++i) {
      TARE_ASSIGN(graph.nodes.emplace_back(), NodeOf(*nodes[i], i).In("node ", i));
    }
    TARE_ASSIGN(graph.inputs, PortsIn(method.inputs()));
    TARE_ASSIGN(graph.outputs, PortsIn(method.outputs()));
    return std::move(graph);
  }

  ModelBytes file_;
  ModelBytes graphs_;  // keeps `root_` alive
  const wire::Model& root_;
};

}  // namespace

bool LooksLikeTareFile(Bytes bytes) {
  const TareFileHeader header;
  return HasTag(bytes, 0, {header.magic.data(), header.magic.size()});
}

Result<std::unique_ptr<ModelFile>> OpenTareFile(const ModelBytes& file) {
  TARE_TRY(file.Part(0, sizeof(TareFileHeader), "the header").status());
  TARE_ASSIGN(const SharedBytes head, file.Head(sizeof(TareFileHeader)));
  const auto header = LoadUnaligned<TareFileHeader>(head.bytes, 0);
  if (header.version != TareFileHeader::kVersion) return UnknownVersion(header.version);
  TARE_ASSIGN(ModelBytes graphs, file.Part(header.graphs_offset, header.graphs_size, "the graph table"));
  TARE_ASSIGN(graphs, graphs.Detached());
  if (DigestOf(graphs.view.bytes) != header.graphs_digest) return BadModel("the graph table is damaged");
  TARE_ASSIGN(const wire::Model* root, VerifyFlatBuffer<wire::Model>(graphs, "the graph table"));
  return std::make_unique<TareFile>(file, std::move(graphs), *root);
}

}  // namespace tare
