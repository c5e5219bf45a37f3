// Times packing and multiplying with every kernel set that this CPU runs, and checks each answer.
//
// Each iteration takes the next copy of a layer, out of more copies than a cache holds. So weights come from memory, as
// they do in a model.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "backend/engines/native/quantized_linear.h"
#include "tests/kernels/reference.h"

namespace tare {
namespace {

using kernels::FloatType;
using kernels::KernelSet;
using kernels::Scaling;
using kernels::WeightFormat;
using kernels::WeightShape;
using testing::Layer;

constexpr size_t kBeyondCacheBytes = 256 << 20;

bool any_wrong = false;

using Pool = std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)>;
Pool MakePool(size_t threads) { return {pthreadpool_create(threads), pthreadpool_destroy}; }

// Equal, aligned buffers, with their pages already touched.
class Buffers {
 public:
  Buffers(size_t bytes, size_t count)
      : stride_(kernels::DivideRoundingUp(bytes, sizeof(Line))), count_(count), lines_(stride_ * count) {}
  static Buffers BeyondCache(size_t bytes) { return {bytes, kernels::DivideRoundingUp(kBeyondCacheBytes, bytes)}; }

  size_t count() const { return count_; }
  void* operator[](size_t index) { return &lines_[index % count_ * stride_]; }

 private:
  struct alignas(QuantizedLinear::kAlignment) Line {
    std::byte bytes[QuantizedLinear::kAlignment];
  };

  size_t stride_;
  size_t count_;
  std::vector<Line> lines_;
};

// Bytes a second, in the best of several passes that touch each cache line. One stream does not saturate a core.
double MeasureBandwidth(size_t threads) {
  constexpr size_t kTasks = 64, kTaskBytes = kBeyondCacheBytes / kTasks, kStreams = 4, kAhead = 1024;
  Buffers buffers(kTaskBytes + kAhead, kTasks);
  const auto read = [](void* context, size_t task) {
    const auto* bytes = static_cast<const uint8_t*>((*static_cast<Buffers*>(context))[task]);
    constexpr size_t kStreamBytes = kTaskBytes / kStreams;
    size_t sum = 0;
    for (size_t line = 0; line < kStreamBytes; line += kernels::kLineBytes) {
      for (size_t at = line; at < kTaskBytes; at += kStreamBytes) {
        __builtin_prefetch(bytes + at + kAhead);
        sum += bytes[at];
      }
    }
    benchmark::DoNotOptimize(sum);
  };
  const Pool pool = MakePool(threads);
  double best = 0;
  for (int pass = 0; pass < 10; ++pass) {
    const auto start = std::chrono::steady_clock::now();
    pthreadpool_parallelize_1d(pool.get(), read, &buffers, kTasks, /*flags=*/0);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, kTasks * kTaskBytes / elapsed.count());
  }
  return best;
}

double Bandwidth(size_t threads) {
  static std::map<size_t, double> measured;
  if (!measured.contains(threads)) measured[threads] = MeasureBandwidth(threads);
  return measured[threads];
}

// Runs `step` in the benchmark's loop, and returns the seconds that one call took.
template <class Step>
double Time(benchmark::State& state, Step step) {
  size_t calls = 0;
  const auto start = std::chrono::steady_clock::now();
  for ([[maybe_unused]] auto iteration : state) step(calls++);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

void ReportTraffic(benchmark::State& state, double bytes_per_second, double bandwidth) {
  state.counters["GB/s"] = bytes_per_second * 1e-9;
  state.counters["bandwidth%"] = 100 * bytes_per_second / bandwidth;
}

// As the formats are used: those that XNNPACK has by ExecuTorch's models, and the others by imported ones.
Scaling ScalingOf(const WeightShape& shape) {
  return shape.format <= WeightFormat::kQc8 ? Scaling::kPerRow : Scaling::kPerBlock;
}

// Compares every row with the reference, at a spread of channels that differs from row to row.
void Check(benchmark::State& state, const Layer& layer, std::span<const float> x, std::span<const float> y) {
  const size_t depth = layer.shape.depth, channels = layer.shape.channels;
  for (size_t row = 0; row < x.size() / depth; ++row) {
    const std::span values = x.subspan(row * depth, depth);
    const testing::QuantizedRow quantized = testing::QuantizeRow(FloatType::kFp32, values);
    for (size_t channel = row % 61; channel < channels; channel += 61) {
      const auto [value, tolerance] = ScalingOf(layer.shape) == Scaling::kPerRow ? layer.Apply(quantized, channel)
                                                                                 : layer.ApplyPerBlock(values, channel);
      if (std::abs(y[row * channels + channel] - value) <= tolerance) continue;
      any_wrong = true;
      return state.SkipWithError("wrong answer");
    }
  }
}

// The time includes quantizing the activations.
void Multiply(benchmark::State& state, const KernelSet* set, const WeightShape& shape) {
  const size_t rows = state.range(0), threads = state.range(1);
  const double bandwidth = Bandwidth(threads);
  const Pool pool = MakePool(threads);
  std::mt19937 random;
  const Layer layer = Layer::Random(shape, random);
  const QuantizedLinear linear(*set, shape, ScalingOf(shape));
  Buffers packed = Buffers::BeyondCache(linear.packed_bytes());
  for (size_t i = 0; i < packed.count(); ++i) linear.Pack(layer.source(), packed[i], pool.get());
  Buffers quantized(linear.quantized_bytes(rows), 1);
  const std::vector<float> x = testing::RandomRows(FloatType::kFp32, rows, shape.depth, random);
  std::vector<float> y(rows * shape.channels);

  const double seconds = Time(state, [&](size_t i) {
    linear.Quantize(x.data(), FloatType::kFp32, rows, quantized[0], pool.get());
    linear.Run(quantized[0], rows, packed[i], {.data = y.data()}, pool.get());
  });
  state.counters["GOPS"] = 2e-9 * rows * shape.channels * shape.depth / seconds;
  ReportTraffic(state, linear.packed_bytes() / seconds, bandwidth);
  Check(state, layer, x, y);
}

// The traffic counts bytes read and bytes written.
void Pack(benchmark::State& state, const KernelSet* set, const WeightShape& shape) {
  const size_t threads = state.range(0);
  const double bandwidth = Bandwidth(threads);
  const Pool pool = MakePool(threads);
  std::mt19937 random;
  const QuantizedLinear linear(*set, shape, ScalingOf(shape));
  Buffers packed = Buffers::BeyondCache(linear.packed_bytes());
  const std::vector<Layer> layers(packed.count(), Layer::Random(shape, random));

  const double seconds =
      Time(state, [&](size_t i) { linear.Pack(layers[i % layers.size()].source(), packed[i], pool.get()); });
  state.counters["ns/weight"] = 1e9 * seconds / (shape.channels * shape.depth);
  ReportTraffic(state, 2 * linear.packed_bytes() / seconds, bandwidth);

  Buffers quantized(linear.quantized_bytes(1), 1);
  const std::vector<float> x = testing::RandomRows(FloatType::kFp32, 1, shape.depth, random);
  std::vector<float> y(shape.channels);
  linear.Quantize(x.data(), FloatType::kFp32, 1, quantized[0], nullptr);
  linear.Run(quantized[0], 1, packed[0], {.data = y.data()}, nullptr);
  Check(state, layers[0], x, y);
}

void Register(const KernelSet* set) {
  struct Case {
    const char* format;
    WeightShape shape;
    std::vector<int64_t> rows;
  };
  const Case cases[] = {
      {"qb4_g32", {WeightFormat::kQb4, 8192, 2048, 32}, {1, 2, 4, 8, 32, 128}},
      {"qb4_g32", {WeightFormat::kQb4, 2048, 8192, 32}, {1, 128}},
      {"qb4_g128", {WeightFormat::kQb4, 8192, 2048, 128}, {1, 2, 4, 8, 32, 128}},
      {"qb4_g256", {WeightFormat::kQb4, 8192, 2048, 256}, {1, 8, 128}},
      {"qc4", {WeightFormat::kQc4, 8192, 2048}, {1, 128}},
      {"qc8", {WeightFormat::kQc8, 8192, 2048}, {1, 128}},
      {"qh4", {WeightFormat::kQh4, 8192, 2048, 32}, {1, 128}},
      {"qb8", {WeightFormat::kQb8, 8192, 2048, 32}, {1, 128}},
      {"qk4", {WeightFormat::kQk4, 8192, 2048, 256}, {1, 128}},
      {"qk6", {WeightFormat::kQk6, 2048, 8192, 256}, {1, 128}},
      // The smallest and the commonest layer of SmolLM2-135M, where the cost of a call shows.
      {"qb4_g32", {WeightFormat::kQb4, 192, 576, 32}, {1, 128}},
      {"qb4_g32", {WeightFormat::kQb4, 1536, 576, 32}, {1, 128}},
  };
  std::vector<int64_t> threads = {1};
  if (const int64_t cores = std::thread::hardware_concurrency(); cores > 1) threads.push_back(cores);

  for (const auto& [format, shape, rows] : cases) {
    const std::string name = std::string(set->name) + "/" + format + "/N:" + std::to_string(shape.channels) +
                             "/K:" + std::to_string(shape.depth);
    benchmark::RegisterBenchmark(("multiply/" + name).c_str(), Multiply, set, shape)
        ->ArgsProduct({rows, threads})
        ->ArgNames({"M", "threads"})
        ->Unit(benchmark::kMicrosecond)
        ->UseRealTime();
    benchmark::RegisterBenchmark(("pack/" + name).c_str(), Pack, set, shape)
        ->ArgsProduct({threads})
        ->ArgNames({"threads"})
        ->Unit(benchmark::kMicrosecond)
        ->UseRealTime();
  }
}

}  // namespace
}  // namespace tare

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const tare::kernels::KernelSet* set : tare::kernels::AllKernelSets()) {
    if (set->RunsOn(tare::kernels::HostCpuFeatures())) tare::Register(set);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return tare::any_wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
