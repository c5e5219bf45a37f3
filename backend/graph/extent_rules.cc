#include "backend/graph/rules.h"

namespace tare {
namespace {

Extents With(Extents extents, size_t axis, Size extent) {
  if (axis < extents.size()) extents[axis] = extent;
  return extents;
}

Extents WithLast(const Extents& extents, Size extent) { return With(extents, extents.size() - 1, extent); }

// Broadcasts all but the last `spared` axes.
Extents BroadcastExtents(const NodeExtents& in, const Extents& a, const Extents& b, size_t spared = 0) {
  Extents result = a.size() >= b.size() ? a : b;
  for (size_t i = spared + 1; i <= result.size(); ++i)
    result[result.size() - i] = in.Broadcast(FromEnd(a, i), FromEnd(b, i));
  return result;
}

// The window's reach, less its padding.
Size NetHeight(const Window& w) { return Size(w.height - 1) * w.dilation_y + 1 - w.pad_top - w.pad_bottom; }
Size NetWidth(const Window& w) { return Size(w.width - 1) * w.dilation_x + 1 - w.pad_left - w.pad_right; }

Extents Slide(const Extents& image, const Window& w, Size channels) {
  return {image[0], (image[1] - NetHeight(w)) / w.stride_y + 1, (image[2] - NetWidth(w)) / w.stride_x + 1, channels};
}

}  // namespace

Extents extents::Same(const NodeExtents& in) { return in[0]; }

Extents extents::Broadcast(const NodeExtents& in) {
  Extents result = in[0];
  for (size_t i = 1; i < in.size(); ++i) result = BroadcastExtents(in, result, in[i]);
  return result;
}

Extents extents::Linear(const NodeExtents& in) {
  const bool transposed = in.node.get<Product>().transposed;
  in.RequireEqual(FromEnd(in[0], 1), in[1][transposed ? 0 : 1]);
  return WithLast(in[0], in[1][transposed ? 1 : 0]);
}

Extents extents::Convolution(const NodeExtents& in) {
  const auto& conv = in.node.get<tare::Convolution>();
  const bool depthwise = in.node.op == Op::kDepthwiseConv;
  in.RequireEqual(in[0][3], in[1][depthwise ? 0 : 3] * conv.groups);
  const Size channels = in[1][depthwise ? 3 : 0];
  if (in.node.op != Op::kTransposedConv) return Slide(in[0], conv.window, channels);
  return {in[0][0], (in[0][1] - 1) * conv.window.stride_y + NetHeight(conv.window) + conv.extra_rows,
          (in[0][2] - 1) * conv.window.stride_x + NetWidth(conv.window) + conv.extra_columns, channels};
}

Extents extents::Matmul(const NodeExtents& in) {
  const bool transposed = in.node.get<Product>().transposed;
  in.RequireEqual(FromEnd(in[0], 1), FromEnd(in[1], transposed ? 1 : 2));
  const Extents batch = BroadcastExtents(in, in[0], in[1], 2);
  return WithLast(With(batch, batch.size() - 2, FromEnd(in[0], 2)), FromEnd(in[1], transposed ? 2 : 1));
}

Extents extents::Attention(const NodeExtents& in) { return WithLast(in[0], FromEnd(in[2], 1)); }
Extents extents::Pool(const NodeExtents& in) { return Slide(in[0], in.node.get<Pooling>().window, in[0][3]); }

Extents extents::GlobalPool(const NodeExtents& in) {
  if (in[0].size() < 3) return in[0];
  return in[0].Spliced(in[0].size() - 3, in[0].size() - 1,
                       in.node.get<Reduction>().keep_dims ? Extents{1, 1} : Extents());
}

Extents extents::Resize(const NodeExtents& in) {
  return {in[0][0], in.node.get<Resizing>().height, in.node.get<Resizing>().width, in[0][3]};
}

Extents extents::Reshape(const NodeExtents& in) {
  Extents result = Extents::Of(in.node.get<NewShape>().shape);
  const size_t inferred = std::ranges::find(result, Size(0)) - result.begin();
  result = With(result, inferred, ElementCount(in[0]) / ElementCount(With(result, inferred, 1)));
  in.RequireEqual(ElementCount(in[0]), ElementCount(result));
  return result;
}

Extents extents::Transpose(const NodeExtents& in) {
  Extents result;
  for (const size_t axis : in.node.get<Permutation>().order) result.push_back(in[0][axis]);
  return result;
}

Extents extents::Slice(const NodeExtents& in) {
  const auto& [offsets, sizes] = in.node.get<Region>();
  Extents result;
  for (size_t i = 0; i < sizes.rank(); ++i) {
    result.push_back(sizes[i] != 0 ? sizes[i] : in[0][i]);
    const Size end = result[i] + offsets[i];
    in.RequireEqual(Smaller(in[0][i], end), end);
  }
  return result;
}

Extents extents::Pad(const NodeExtents& in) {
  const auto& padding = in.node.get<Padding>();
  Extents result;
  for (size_t i = 0; i < padding.before.rank(); ++i) result.push_back(in[0][i] + padding.before[i] + padding.after[i]);
  return result;
}

Extents extents::Concat(const NodeExtents& in) {
  Extents result = in[0];
  for (size_t part = 1; part < in.size(); ++part) {
    for (size_t axis = 0; axis < result.size(); ++axis) {
      if (axis == in.node.get<Axis>().index) {
        result[axis] = result[axis] + in[part][axis];
      } else {
        in.RequireEqual(in[part][axis], result[axis]);
      }
    }
  }
  return result;
}

Extents extents::Reduce(const NodeExtents& in) { return With(in[0], in.node.get<Axis>().index, 1); }
Extents extents::Range(const NodeExtents& in) { return {in.node.get<RangeParams>().count}; }

Extents extents::View(const NodeExtents& in) {
  const Extents& result = in.node.get<NewExtents>().extents;
  in.RequireEqual(ElementCount(in[0]), ElementCount(result));
  return result;
}

Extents extents::Strided(const NodeExtents& in) { return in.node.get<tare::Strided>().extents; }
Extents extents::Take(const NodeExtents& in) { return With(in[0], in.node.get<Indexing>().axis, in[1][0]); }
Extents extents::Gather(const NodeExtents& in) { return {in[0][0], in[1][1]}; }
Extents extents::RotaryTable(const NodeExtents& in) { return {in[0][0], in[1][0] * 2}; }

Extents extents::TiledAttention(const NodeExtents& in) {
  const Size heads = in.node.get<AttentionParams>().heads;
  return {in[0][0] / heads, in[0][1], heads, in[2][2]};
}

}  // namespace tare
