// Tensors as text, in nested brackets with aligned columns.
#include <gx/detail/recording.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <vector>

namespace gx::detail {
namespace {

// Past this many elements, only the ends of each axis are shown.
constexpr index_t max_whole = 1000;
constexpr index_t shown_at_each_end = 3;

axis_set abridged_axes(const shape& extents) {
  axis_set axes = 0;
  for (int axis = 0; axis < extents.rank && extents.size() > max_whole; ++axis)
    axes |= axis_set(extents[axis] > 2 * shown_at_each_end) << axis;
  return axes;
}

// Takes the beginning of each abridged axis, or its end if the axis is among `far`.
index_map corner_map(const shape& extents, axis_set abridged, axis_set far) {
  index_map map{extents};
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (contains(abridged, axis)) map.extents[axis] = shown_at_each_end;
    map.sources[axis] = {axis, contains(far, axis) ? extents[axis] - shown_at_each_end : 0, 1};
  }
  return map;
}

// Computes only what is shown. Each corner has a plan of its own, because a product that one plan
// used in several places would be stored whole.
window evaluate_corners(typed_formula printed, const shape& extents, axis_set abridged) {
  shape shown = extents;
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (contains(abridged, axis)) shown[axis] = 2 * shown_at_each_end;
  }
  window corners;
  for (axis_set far = 0; far <= abridged; ++far) {
    if ((far & ~abridged) != 0) continue;
    const auto record = [&](recording& out) {
      return record_view(out, corner_map(extents, abridged, far),
                         printed.source.record(printed.source.expression, out));
    };
    window corner = evaluate(formula_from(record), printed.type);
    if (abridged == 0) return corner;
    if (far == 0) corners = allocate_beside(corner, printed.type, shown);
    assign(corners.mapped(corner_map(shown, abridged, far)), formula_of(corner));
  }
  return corners;
}

class printer {
 public:
  printer(std::ostream& stream, const window& shown, axis_set abridged)
      : stream_(stream),
        type_(shown.type),
        where_(packed_layout(shown.where.extents)),
        abridged_(abridged),
        bytes_(shown.size_in_bytes()) {
    copy_to_host(shown, bytes_.data(), std::size_t(where_.extents.size()));
  }

  void print() {
    // The first pass only finds the width.
    std::ostringstream unused;
    print_axis(unused, 0, 0);
    print_axis(stream_, 0, 0);
  }

 private:
  std::string format(index_t offset) const {
    std::ostringstream text;
    text.copyfmt(stream_);
    text.width(0);
    visit_dtype(type_, [&]<class T>(std::type_identity<T>) {
      const T& value = reinterpret_cast<const T*>(bytes_.data())[offset];
      if constexpr (kind_of(dtype_of<T>) == number_kind::integer) {
        text << +value;
      } else {
        text << type_of<compute_type(dtype_of<T>)>(value);
      }
    });
    return text.str();
  }

  void print_axis(std::ostream& out, int axis, index_t offset) {
    const int rank = where_.extents.rank;
    if (axis == rank) {
      const std::string text = format(offset);
      width_ = std::max(width_, int(text.size()));
      if (rank > 1) out << std::setw(width_);
      out << text;
      return;
    }
    const index_t extent = where_.extents.size() == 0 ? 0 : where_.extents[axis];
    const std::string separator =
        axis + 1 == rank ? ", " : fmt::format(",{:\n<{}}{:{}}", "", rank - axis - 1, "", axis + 1);
    out << '[';
    for (index_t i = 0; i < extent; ++i) {
      if (i > 0) out << separator;
      if (contains(abridged_, axis) && i == shown_at_each_end) out << "..." << separator;
      print_axis(out, axis + 1, offset + i * where_.strides[axis]);
    }
    out << ']';
  }

  std::ostream& stream_;
  dtype type_;
  layout where_;
  axis_set abridged_;
  std::vector<std::byte> bytes_;
  int width_ = 0;
};

}  // namespace

void print(std::ostream& stream, typed_formula printed, const shape& extents) {
  const axis_set abridged = abridged_axes(extents);
  printer(stream, evaluate_corners(printed, extents, abridged), abridged).print();
}

void print(std::ostream& stream, const window& source) {
  if (abridged_axes(source.where.extents) == 0) return printer(stream, source, 0).print();
  print(stream, {formula_of(source), source.type}, source.where.extents);
}

}  // namespace gx::detail
