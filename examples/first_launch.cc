// What an app does at its first launch: fills the cache behind a progress bar, and then opens the model warm.
//
//   first_launch MODEL CACHE

#include <tare/tare.hpp>

#include <cinttypes>
#include <cstdio>

namespace {

bool ShowProgress(void*, uint64_t done, uint64_t total) {
  if (total != 0) std::fprintf(stderr, "\rpreparing: %3" PRIu64 "%%%s", 100 * done / total, done == total ? "\n" : "");
  return true;  // false would cancel
}

int Fail(const tare::Error& error) {
  std::fprintf(stderr, "first_launch: %s\n", error.message.c_str());
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: first_launch MODEL CACHE\n", stderr);
    return 2;
  }
  auto context = tare::Context::Create({.cache = tare_path(argv[2])});
  if (!context) return Fail(context.error());
  auto model = tare::Model::Open(argv[1]);
  if (!model) return Fail(model.error());
  if (auto filled = context->FillCache(*model, {.progress = ShowProgress}); !filled) return Fail(filled.error());

  auto session = tare::Session::Open(*context, *model);
  if (!session) return Fail(session.error());
  std::printf("%" PRIu64 " hits, %" PRIu64 " misses\n", session->stats().hits, session->stats().misses);
  if (session->inputs().size() != 1 || session->outputs().size() != 1) {
    return Fail({TARE_BAD_ARGUMENT, "the model must have one input and one output"});
  }

  const std::vector<float> x(session->inputs()[0].bytes / sizeof(float), 1);
  std::vector<float> y(session->outputs()[0].bytes / sizeof(float));
  if (auto ran = session->Run({tare::In(x)}, {tare::Out(y)}); !ran) return Fail(ran.error());
  if (!y.empty()) std::printf("y[0] = %.4f\n", y[0]);

  // When the system warns of low memory. The session stays usable.
  if (auto released = context->ReleaseMemory(); !released) return Fail(released.error());
}
