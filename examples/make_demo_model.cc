// Builds a model: a stack of residual MLP blocks with seeded 4-bit weights. Writes it with an input to run it on.
//
//   tare-demo-model DIR    ->    DIR/demo.tare, DIR/input.npy

#include <tare/tare.hpp>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

namespace {

constexpr size_t kBlocks = 8;
constexpr size_t kWidth = 1024;
constexpr size_t kHiddenWidth = 4096;
constexpr uint32_t kGroupSize = 32;
constexpr size_t kMaxRows = 128;
constexpr size_t kInputRows = 4;

// The standard fixes this generator's numbers but not those of its distributions, so none is used.
using Random = std::mt19937;

float Between(float low, float high, Random& random) {
  return low + (high - low) * static_cast<float>(random() >> 8) / (1 << 24);
}

uint16_t ToBf16(float number) {
  uint32_t bits = 0;
  std::memcpy(&bits, &number, sizeof(bits));
  return bits >> 16;
}

tare_value AddLinear(tare::Builder& builder, const std::string& name, tare_value input, size_t from, size_t to,
                     Random& random) {
  // Each nibble is a weight from -7 to 7, plus 8.
  std::vector<uint8_t> nibbles(to * from / 2);
  for (uint8_t& pair : nibbles) {
    const uint32_t bits = random();
    pair = (1 + bits % 15) | (1 + bits / 15 % 15) << 4;
  }
  std::vector<uint16_t> scales(to * from / kGroupSize);
  for (uint16_t& scale : scales) scale = ToBf16(Between(0.1F, 0.3F, random) / std::sqrt(static_cast<float>(from)));

  const tare_value weights = builder.Constant({.type = TARE_QB4,
                                               .shape = tare::Dims({to, from}),
                                               .group_size = kGroupSize,
                                               .name = name.c_str(),
                                               .data = tare::In(nibbles),
                                               .scales = tare::In(scales)});
  const tare_value quantized = builder.Node("convert", {input}, {}, tare_tensor{.type = TARE_QD8});
  return builder.Node("linear", {quantized, weights});
}

tare::Expected<> WriteModel(const std::string& path, Random& random) {
  auto builder = tare::Builder::Create();
  if (!builder) return tare::Expected<>(builder.error().status);
  tare_value rows = builder->Input({.type = TARE_FP32, .dynamic_axes = 1, .shape = tare::Dims({kMaxRows, kWidth})});
  for (size_t block = 0; block < kBlocks; ++block) {
    const std::string name = "block" + std::to_string(block);
    const tare_value up = AddLinear(*builder, name + ".up", rows, kWidth, kHiddenWidth, random);
    const tare_value hidden = builder->Node("gelu", {up});
    rows = builder->Node("add", {rows, AddLinear(*builder, name + ".down", hidden, kHiddenWidth, kWidth, random)});
  }
  if (auto ended = builder->EndMethod("forward", {rows}); !ended) return ended;
  return builder->Save(path);
}

// A .npy file: magic, version, the length of a text that pads the header to 128 bytes, then the elements.
bool WriteInput(const std::string& path, Random& random) {
  std::string text = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + std::to_string(kInputRows) + ", " +
                     std::to_string(kWidth) + ")}";
  text.resize(117, ' ');
  std::vector<float> elements(kInputRows * kWidth);
  for (float& element : elements) element = Between(-1, 1, random);

  std::ofstream file(path, std::ios::binary);
  file << "\x93NUMPY\x01" << '\0' << static_cast<char>(text.size() + 1) << '\0' << text << '\n';
  file.write(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(float));
  return file.flush().good();
}

int Fail(const std::string& message) {
  std::fprintf(stderr, "tare-demo-model: %s\n", message.c_str());
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || argv[1][0] == '-') {
    std::fputs("usage: tare-demo-model DIR\n", stderr);
    return 2;
  }
  const std::string folder = argv[1];
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return Fail("cannot make " + folder + ": " + error.message());

  Random random(1);
  if (const auto written = WriteModel(folder + "/demo.tare", random); !written) return Fail(written.error().message);
  return WriteInput(folder + "/input.npy", random) ? 0 : Fail("cannot write " + folder + "/input.npy");
}
