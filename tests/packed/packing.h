#pragma once

#include "backend/formats/tare_file.h"
#include "backend/packed/pack.h"
#include "backend/packed/packed_file.h"
#include "backend/packed/verify.h"
#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {

inline constexpr size_t kNativeModelEntries = 4;

// qb4, qc8 and fp32 layers and a constant addend, each of a size that the native engine takes.
inline Graph NativeModel() {
  Random random(1);
  GraphBuilder builder;
  ValueId x = builder.Input(DataType::kFp32, {8, 64}, /*dynamic_axes=*/1);
  x = Layer::Make(random, DataType::kQbint4, 48, 64).AddTo(builder, "first", x);
  x = builder.Add(Op::kAdd, {x, builder.Constant("addend", {48}, RandomFloats(random, 48))});
  x = Layer::Make(random, DataType::kQcint8, 64, 48).AddTo(builder, "second", x);
  builder.Output(Layer::Make(random, DataType::kFp32, 56, 64).AddTo(builder, "third", x));
  return Must(std::move(builder).Build());
}

// Has that model in a file, and packs without waiting for the disk.
class PackingTest : public ::testing::Test {
 protected:
  struct Outcome {
    std::vector<Array> outputs;
    CacheStats stats;
  };

  PackingTest() { Save(NativeModel()); }

  void Save(Graph graph) { Must(WriteTareFile(source, {{"forward", std::move(graph)}}, unsynced)); }

  Status Pack(const std::string& to, const PackOptions& packing = {.engine = EngineChoice::kNative},
              WriteOptions writing = {}) {
    if (writing.file_system == &HostFileSystem()) writing.file_system = &unsynced;
    TARE_ASSIGN(const auto model, ModelFile::Open(source));
    return PackModel(*model, to, packing, writing);
  }

  std::string Unpacked(const std::string& path) {
    Must(UnpackModel(*Must(ModelFile::Open(path)), {{folder / "unpacked.tare"}}, {.file_system = &unsynced}));
    return Contents(folder / "unpacked.tare");
  }

  // On seeded input of the declared shape.
  static Result<Outcome> Run(const ModelBytes& file, WeightCache* cache = nullptr,
                             EngineChoice engine = EngineChoice::kNative) {
    TARE_ASSIGN(const auto model, ModelFile::Open(file));
    TARE_ASSIGN(Graph graph, model->ReadMethod());
    Random random(7);
    std::vector<Array> inputs = {RandomArray(random, graph.values[graph.inputs[0].value].shape)};
    TARE_ASSIGN(const auto executable, Compile(std::move(graph), {PickEngine(engine), cache}));
    TARE_ASSIGN(std::vector<Array> outputs, tools::RunArrays(*executable, std::move(inputs)));
    return Outcome{std::move(outputs), executable->audit().stats};
  }
  static Outcome Run(const std::string& path, WeightCache* cache = nullptr,
                     EngineChoice engine = EngineChoice::kNative) {
    return Must(Run(Must(ModelBytes::FromPath(path)), cache, engine));
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    for (const auto& file : std::filesystem::directory_iterator(std::filesystem::path(source).parent_path()))
      names.push_back(file.path().filename());
    std::ranges::sort(names);
    return names;
  }

  const tools::ScratchFolder folder = Scratch();
  const std::string source = folder / "source.tare";
  const std::string packed = folder / "packed.tare";
  WatchedFileSystem unsynced;
};

}  // namespace tare::test
