// Files of formats later than those that Tare knows.

#include <executorch_data_generated.h>
#include <executorch_program_generated.h>

#include "backend/formats/model_file.h"
#include "tests/formats/payload_writer.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

std::string Remarked(std::string contents, std::string_view mark, std::string_view later) {
  return contents.replace(contents.find(mark), mark.size(), later);
}

Status ReadForward(const std::string& contents) {
  TARE_ASSIGN(const auto model, ModelFile::Open(InMemory(contents)));
  return model->ReadMethod().status();
}

std::string TextIn(const flatbuffers::FlatBufferBuilder& builder) {
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

TEST(Versions, ALaterPayloadIsRefusedAloneAndInAProgram) {
  Random random(1);
  const Layer layer = Layer::Make(random, DataType::kQcint8, 9, 64);
  for (const std::string& contents : {WritePayload(layer, 1, {PayloadStyle::kAfterGraph}).bytes,
                                      WritePayload(layer, 1, {PayloadStyle::kEmbedded}).bytes,
                                      Contents(TARE_TESTS_DIR "/cases/gated_qb4/model.pte")}) {
    Must(ReadForward(contents));
    const std::string_view mark = contents.find("XN01") != std::string::npos ? "XN01" : "XN00";
    const Status later = ReadForward(Remarked(contents, mark, "XN02"));
    EXPECT_FAILS(later, "format version XN02", "XN00 and XN01");
    EXPECT_EQ(later.code(), Code::kUnsupported);
    if (contents.find("XH00") == std::string::npos) continue;
    EXPECT_FAILS(ReadForward(Remarked(contents, "XH00", "XH01")), "format version XH01");
    EXPECT_FAILS(ReadForward(Remarked(contents, mark, "\xff\n??")), "an unknown format");
  }
}

TEST(Versions, ALaterProgramIsRefused) {
  const auto program = [](uint32_t version) {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::pte::CreateProgram(builder, version), "ET12");
    return TextIn(builder);
  };
  Must(ModelFile::Open(InMemory(program(0))));
  EXPECT_FAILS(ReadForward(program(1)), "the program has format version 1");
  EXPECT_EQ(ReadForward(program(1)).code(), Code::kBadModel);
  EXPECT_FAILS(ReadForward(Remarked(program(0), "ET12", "ET13")), "format version ET13");
}

TEST(Versions, ALaterDataFileIsRefused) {
  // The header goes between the identifier and the table, and moves the root.
  const auto data_file = [](uint32_t version) {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::ptd::CreateData(builder, version), "FT01");
    std::string contents = TextIn(builder);
    const std::array<uint64_t, 4> fields = {48, contents.size() - 8, contents.size() + 40, 0};
    contents.insert(8, std::string("FH01\x28\0\0\0", 8).append(reinterpret_cast<const char*>(fields.data()), 32));
    contents[0] += 40;
    return contents;
  };
  const auto open_with = [](const std::string& contents) {
    const ModelBytes data = InMemory(contents);
    return ModelFile::Open(InMemory(Contents(TARE_TESTS_DIR "/cases/data_file/model.pte")), {&data, 1}).status();
  };
  Must(open_with(data_file(0)));
  EXPECT_FAILS(open_with(data_file(1)), "the data file has format version 1");
  EXPECT_EQ(open_with(data_file(1)).code(), Code::kBadModel);
  EXPECT_FAILS(open_with(Remarked(data_file(0), "FT01", "FT02")), "format version FT02");
}

}  // namespace
}  // namespace tare::test
