// Tensors as text, in nested brackets with aligned columns.
#include <gx/detail/window.hpp>

#include <fmt/format.h>

#include <iomanip>
#include <sstream>
#include <vector>

namespace gx::detail {
namespace {

// Past this many elements, only the ends of each axis are shown.
constexpr index_t max_whole = 1000;
constexpr index_t shown_at_each_end = 3;

class printer {
 public:
  printer(std::ostream& stream, const window& source)
      : stream_(stream),
        type_(source.type),
        where_(packed_layout(source.where.extents)),
        bytes_(std::size_t(where_.extents.size()) * size_of(type_)) {
    copy_to_host(source, bytes_.data(), std::size_t(where_.extents.size()));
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
        text << std::int64_t{value};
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
    const bool abridged = where_.extents.size() > max_whole && extent > 2 * shown_at_each_end;
    const std::string separator =
        axis + 1 == rank ? ", " : fmt::format(",{:\n<{}}{:{}}", "", rank - axis - 1, "", axis + 1);
    out << '[';
    for (index_t i = 0; i < extent; ++i) {
      if (i > 0) out << separator;
      if (abridged && i == shown_at_each_end) {
        out << "..." << separator;
        i = extent - shown_at_each_end;
      }
      print_axis(out, axis + 1, offset + i * where_.strides[axis]);
    }
    out << ']';
  }

  std::ostream& stream_;
  dtype type_;
  layout where_;
  std::vector<std::byte> bytes_;
  int width_ = 0;
};

}  // namespace

void print(std::ostream& stream, const window& source) { printer(stream, source).print(); }

}  // namespace gx::detail
