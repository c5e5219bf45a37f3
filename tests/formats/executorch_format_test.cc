#include "backend/formats/model_file.h"
#include "backend/formats/named_data.h"
#include "backend/formats/payload_reader.h"
#include "tests/formats/payload_writer.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

Result<Graph> Read(const WrittenPayload& written) {
  NamedData named;
  for (const auto& [name, contents] : written.named) named.Add(name, InMemory(contents));
  TARE_ASSIGN(Payload payload,
              ReadPayload(InMemory(written.bytes), [&](std::string_view name, uint64_t) { return named.Find(name); }));
  return std::move(payload.graph);
}

std::string CasePath(std::string_view file) { return Concat(TARE_TESTS_DIR "/cases/", file); }

TEST(Payload, EveryStyleGivesTheSameLayer) {
  for (DataType type : {DataType::kQbint4, DataType::kQcint8}) {
    Random random(1);
    const Layer layer = Layer::Make(random, type, 9, 64);
    const Array input = RandomArray(random, {1, 64});
    for (auto constants : {PayloadStyle::kNamed, PayloadStyle::kAfterGraph, PayloadStyle::kEmbedded}) {
      for (int variant = 0; variant < 4; ++variant) {
        const auto executable =
            Must(Compile(Must(Read(WritePayload(layer, 1, {constants, variant % 2 == 1, variant >= 2})))));
        EXPECT_TRUE(
            IsClose(Must(tools::RunArrays(*executable, {input}))[0], layer.Apply(Requantize(Numbers(input))), 2e-5))
            << constants << " " << variant;
      }
    }
  }
}

TEST(Payload, NamedDataIsReadOnlyOnAMissAndInlineDataAlways) {
  Random random(2);
  const Layer layer = Layer::Make(random, DataType::kQbint4, 9, 64);
  for (auto constants : {PayloadStyle::kNamed, PayloadStyle::kAfterGraph}) {
    WeightCache cache;
    const auto cold = Must(Compile(Must(Read(WritePayload(layer, 1, {constants}))), {.cache = &cache}));
    const CacheStats warm =
        Must(Compile(Must(Read(WritePayload(layer, 5, {constants}))), {.cache = &cache}))->audit().stats;
    const uint64_t total = 9 * (32 + 2 * 2 + 4);
    EXPECT_EQ(cold->audit().stats.named_bytes_read, constants == PayloadStyle::kNamed ? total : 0);
    EXPECT_EQ(warm.hits, 1);
    EXPECT_EQ(warm.source_bytes_read, constants == PayloadStyle::kNamed ? 0 : total);
  }
}

TEST(Payload, FaultsAreNamed) {
  Random random(3);
  const Layer layer = Layer::Make(random, DataType::kQbint4, 9, 64);
  WrittenPayload payload = WritePayload(layer, 1, {});
  payload.named[1].second[7] ^= 1;
  EXPECT_FAILS(Compile(Must(Read(payload))), payload.named[1].first, "do not match its digest");
  payload.named.pop_back();
  EXPECT_FAILS(Read(payload), "scale_", ".ptd file missing");
  EXPECT_FAILS(Read(WritePayload(layer, 1, {.linear_flags = 4})), "node 1", "flags 4");
}

TEST(Program, MethodsShareEntriesFromADataFile) {
  const std::string program = CasePath("data_file/model.pte");
  const std::vector<std::string> data = {CasePath("data_file/weights.ptd")};
  const auto model = Must(ModelFile::Open(program, data));
  EXPECT_FAILS(model->ReadMethod(), "no method 'forward'", "decode, prefill");
  WeightCache cache;
  const auto prefill = Must(Compile(Must(model->ReadMethod("prefill")), {.cache = &cache}));
  EXPECT_EQ(Must(Compile(Must(model->ReadMethod("decode")), {.cache = &cache}))->audit().stats.hits, 1);

  EXPECT_FAILS(Must(ModelFile::Open(program))->ReadMethod("decode"), ".ptd file missing");
  EXPECT_FAILS(ModelFile::Open(data[0]), "data file; give it together with its .pte");
  EXPECT_FAILS(ModelFile::Open(program, {&program, 1}), "not an ExecuTorch data file");
}

TEST(Program, MayLieAtAnyAlignment) {
  const std::string contents = Contents(CasePath("gated_qb4/model.pte"));
  Random random(4);
  const Array input = RandomArray(random, {2, 64});
  std::vector<Array> first;
  for (size_t shift = 0; shift < 9; ++shift) {
    const ModelBytes bytes = Must(InMemory(std::string(shift, 'x') + contents).Part(shift, contents.size(), "model"));
    const auto executable =
        Must(Compile(Must(Must(ModelFile::Open(bytes))->ReadMethod()), {PickEngine(kBothEngines[0])}));
    if (shift == 0) first = Must(tools::RunArrays(*executable, {input}));
    EXPECT_TRUE(Must(tools::RunArrays(*executable, {input})) == first) << shift;
  }
}

TEST(Program, CutAnywhereIsAnError) {
  const std::string contents = Contents(CasePath("gated_qb4/model.pte"));
  for (size_t size = 0; size < contents.size(); size += 37) {
    const auto model = ModelFile::Open(InMemory(contents.substr(0, size)));
    EXPECT_EQ((model.ok() ? (*model)->ReadMethod().status() : model.status()).code(), Code::kBadModel) << size;
  }
  EXPECT_FAILS(ModelFile::Open(InMemory("version https://git-lfs.github.com/spec/v1\n")), "Git LFS pointer");
  EXPECT_FAILS(ModelFile::Open(InMemory("GGUF, and its tensors")), "this is a GGUF file; import it first");
}

}  // namespace
}  // namespace tare::test
