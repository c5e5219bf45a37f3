#include "backend/engines/native/quantized_linear.h"

#include <algorithm>
#include <array>

#include "backend/engines/native/parallel.h"
#include "kernels/columns.h"

namespace tare {
namespace {

using kernels::DivideRoundingUp;

// The least work worth handing to another thread: a few microseconds, where the handing over takes about one.
constexpr size_t kPackTaskBytes = 64 << 10;
constexpr size_t kQuantizeTaskValues = 16 << 10;
constexpr size_t kMatvecTaskBytes = 64 << 10;
constexpr size_t kMatmulTaskProducts = 256 << 10;
// Enough rows to hide the decoding of a panel, which is repeated for each band.
constexpr size_t kLeastBandRows = 48;
// Reading a weight from memory takes about as long as multiplying it by this many rows.
constexpr size_t kRowsPerWeightRead = 4;

// Rows are cut into even bands of whole tiles. Where there are rows enough, each thread gets bands of its own: it then
// reads the rows that it quantized, and writes those that it will quantize for the next layer.
size_t BandRows(size_t rows, size_t tile_rows, size_t threads) {
  size_t bands = DivideRoundingUp(rows, kernels::kMaxMatmulRows);
  if (rows >= threads * kLeastBandRows) bands = DivideRoundingUp(bands, threads) * threads;
  return DivideRoundingUp(rows, bands * tile_rows) * tile_rows;
}

// A quantized buffer holds each row's RowQuantization, then the tiles.
size_t TilesOffset(size_t rows) {
  constexpr size_t kAlignment = QuantizedLinear::kAlignment;
  return DivideRoundingUp(rows * sizeof(kernels::RowQuantization), kAlignment) * kAlignment;
}

}  // namespace

bool QuantizedLinear::Supports(const kernels::WeightShape& shape) { return shape.CanBePacked(); }

QuantizedLinear::QuantizedLinear(const kernels::KernelSet& set, const kernels::WeightShape& shape,
                                 kernels::Scaling scaling)
    : kernel_(&set.For(shape.format, scaling)),
      order_(&set.order),
      shape_(shape),
      activations_(kernel_->ActivationsFor(shape)) {}

void QuantizedLinear::PackPanels(const kernels::WeightSource& source, size_t first, size_t count, void* packed,
                                 pthreadpool_t pool) const {
  const size_t bytes = panel_bytes();
  ParallelRanges(pool, count, DivideRoundingUp(kPackTaskBytes, bytes), [&](size_t begin, size_t size) {
    for (size_t i = begin; i < begin + size; ++i) {
      std::byte* panel = static_cast<std::byte*>(packed) + i * bytes;
      kernel_->pack(shape_, source, first + i, panel);
      kernels::MoveIntoColumns(*order_, shape_, panel);
    }
  });
}

size_t QuantizedLinear::quantized_bytes(size_t rows) const {
  return TilesOffset(rows) + activations_.PaddedRows(rows) * quantized_row_bytes();
}

void QuantizedLinear::Quantize(const void* input, kernels::FloatType type, size_t rows, void* quantized,
                               pthreadpool_t pool) const {
  const std::span first_row(static_cast<const std::byte*>(input), shape_.depth * kernels::ElementBytes(type));
  const auto find = [](const void* context, size_t row, size_t) {
    const auto& first = *static_cast<decltype(&first_row)>(context);
    return first.data() + row * first.size();
  };
  Quantize(RowSource{find, &first_row}, type, rows, quantized, pool);
}

void QuantizedLinear::Quantize(RowSource source, kernels::FloatType type, size_t rows, void* quantized,
                               pthreadpool_t pool) const {
  const size_t tile_rows = activation_layout().tile_rows;
  auto* quantization = static_cast<kernels::RowQuantization*>(quantized);
  std::byte* tiles = static_cast<std::byte*>(quantized) + TilesOffset(rows);

  // The rows of a tile share cache lines, so one thread takes them all.
  const size_t grain = DivideRoundingUp(kQuantizeTaskValues, tile_rows * shape_.depth);
  ParallelRanges(pool, DivideRoundingUp(rows, tile_rows), grain, [&](size_t first, size_t size, size_t thread) {
    for (size_t top = first * tile_rows; top < (first + size) * tile_rows; top += tile_rows) {
      const size_t height = std::min(tile_rows, rows - top);
      std::byte* tile = tiles + top * quantized_row_bytes();
      for (size_t i = 0; i < height; ++i) {
        quantization[top + i] = kernel_->quantize({
            .row = source.make(source.context, top + i, thread),
            .type = type,
            .depth = shape_.depth,
            .layout = activations_,
            .tile = tile,
            .height = height,
            .index = i,
        });
      }
    }
  });
}

// The unit of work is a pair of panels, counted through the layers in order.
void QuantizedLinear::RunOneRow(std::span<const Layer> layers, const void* quantized, pthreadpool_t pool) {
  size_t pairs = 0;
  for (const Layer& layer : layers) pairs += kernels::FirstHalfPanels(layer.linear.shape_);
  const size_t grain = DivideRoundingUp(kMatvecTaskBytes, 2 * layers[0].linear.panel_bytes());
  ParallelRanges(pool, pairs, grain, [&](size_t first, size_t size) {
    for (const auto& [linear, packed, output] : layers) {
      const size_t own = kernels::FirstHalfPanels(linear.shape_), skipped = std::min(first, own);
      const size_t count = std::min(size, own - skipped);
      first -= skipped;
      size -= count;
      if (count == 0) continue;
      linear.kernel_->matvec({
          .shape = linear.shape_,
          .packed = static_cast<const std::byte*>(packed),
          .first_panel = skipped,
          .panels = count,
          .tiles = static_cast<const std::byte*>(quantized) + TilesOffset(1),
          .quantization = static_cast<const kernels::RowQuantization*>(quantized),
          .rows = 1,
          .output = output,
      });
    }
  });
}

void QuantizedLinear::RunAll(std::span<const Layer> layers, const void* quantized, size_t rows, pthreadpool_t pool) {
  if (rows == 1) return RunOneRow(layers, quantized, pool);
  for (const auto& [linear, packed, output] : layers) linear.Run(quantized, rows, packed, output, pool);
}

void QuantizedLinear::Run(const void* quantized, size_t rows, const void* packed, const kernels::Output& output,
                          pthreadpool_t pool) const {
  if (rows == 0) return;
  if (rows == 1) return RunOneRow(std::array{Layer{*this, packed, output}}, quantized, pool);
  // The unit of work is one band of rows by one strip of panels, in order of band.
  const size_t strip_panels = kernel_->panels_together;
  const size_t strips = DivideRoundingUp(panels(), strip_panels);
  const size_t band_rows = BandRows(rows, activation_layout().tile_rows, Threads(pool));
  const size_t bands = DivideRoundingUp(rows, band_rows);
  const size_t unit_products =
      (std::min(rows, band_rows) + kRowsPerWeightRead) * strip_panels * kernels::kPanelChannels * shape_.depth;
  const size_t output_row_bytes = shape_.channels * kernels::ElementBytes(output.type);

  const auto run_units = [&](size_t unit, size_t size) {
    for (const size_t end = unit + size; unit < end;) {
      const size_t top = unit / strips * band_rows;
      const size_t count = std::min(strips - unit % strips, end - unit);
      const size_t first_panel = unit % strips * strip_panels;
      kernels::MatmulArgs args = {
          .shape = shape_,
          .packed = static_cast<const std::byte*>(packed),
          .first_panel = first_panel,
          .panels = std::min(panels() - first_panel, count * strip_panels),
          .tiles = static_cast<const std::byte*>(quantized) + TilesOffset(rows) + top * quantized_row_bytes(),
          .quantization = static_cast<const kernels::RowQuantization*>(quantized) + top,
          .rows = std::min(band_rows, rows - top),
          .output = output,
      };
      args.output.data = static_cast<std::byte*>(output.data) + top * output_row_bytes;
      kernel_->matmul(args);
      unit += count;
    }
  };
  ParallelRanges(pool, bands * strips, DivideRoundingUp(kMatmulTaskProducts, unit_products), run_units);
}

}  // namespace tare
