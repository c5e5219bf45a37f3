#include <filesystem>

#include "tests/fuzz/targets.h"
#include "tests/support/running.h"

namespace tare::fuzz {
namespace {

class Corpus : public testing::TestWithParam<Target> {};

// Each file, and then seeded mutations of it. A target aborts on a broken promise.
TEST_P(Corpus, ReplaysWithoutAFault) {
  const std::filesystem::path folder = std::filesystem::path(TARE_TESTS_DIR) / "fuzz/corpus" / GetParam().name;
  size_t accepted = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    const std::string contents = test::Contents(file.path());
    accepted += GetParam().run(std::as_bytes(std::span(contents)));
    test::Random random(contents.size());
    for (int round = 0; round < 20 && !contents.empty(); ++round) {
      std::string mutated = contents;
      mutated[test::Between(random, 0, mutated.size() - 1)] = static_cast<char>(random());
      GetParam().run(std::as_bytes(std::span(mutated)));
    }
  }
  EXPECT_GT(accepted, 0) << "no file gets past the parser, so the corpus tests nothing behind it";
}

INSTANTIATE_TEST_SUITE_P(Targets, Corpus, testing::ValuesIn(Targets().begin(), Targets().end()),
                         [](const auto& instance) { return std::string(instance.param.name); });

}  // namespace
}  // namespace tare::fuzz
