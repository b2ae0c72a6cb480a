// A step's arguments, a thread's patch of its indices, and where each operand's elements lie there.
// fused.cuh says what a `Fused` is.
#pragma once

#include "ops/device/basics.cuh"

namespace gx::detail::device {

// What is known of a stride when compiling.
enum class stride {
  zero,
  unit,
  packed,   // unit, and a patch's neighbours along this axis can move as one aligned access
  shifted,  // unit, and those are cut from aligned accesses that reach a little further
  any,
};

// Rows that do not start at an aligned address still move in packs if those are skewed: a row's
// first pack starts before its first column. Then a pack may lie partly outside the step.
template <class Fused>
inline constexpr bool is_skewed = Fused::skewed_by >= 0;

// What a load gives at an index. Outside the step, an address is 0.
enum class finds { element, offset, address };

template <class T, stride AlongRows, stride AlongColumns, finds What = finds::element>
struct operand {
  using type = T;
  static constexpr stride along_rows = AlongRows;
  static constexpr stride along_columns = AlongColumns;
  static constexpr finds what = What;
};

template <int Rank>
struct operand_argument {
  void* origin;  // the element at index 0, or a counter's value there
  int64 strides[Rank];
};

struct scalar_argument {
  uint64 words[2];

  template <class T>
  GX_INLINE T as() const {
    return bit_cast<array<T, sizeof(words) / sizeof(T)>>(*this)[0];
  }
};

template <class Fused>
struct fused_arguments {
  int64 extents[Fused::rank];
  operand_argument<Fused::rank>
      operands[Fused::input_count + Fused::output_count + Fused::has_mask];
  scalar_argument scalars[larger<Fused::scalar_count, 1>];

  GX_INLINE typename Fused::index rows() const { return extents[Fused::rank - 2]; }
  GX_INLINE typename Fused::index columns() const { return extents[Fused::rank - 1]; }
  GX_INLINE typename Fused::index batches() const {
    typename Fused::index count = 1;
    GX_UNROLL
    for (int axis = 0; axis < Fused::rank - 2; ++axis) count *= extents[axis];
    return count;
  }
};

// An index along every axis.
template <class Fused>
struct position {
  using index = typename Fused::index;
  static constexpr int batch_rank = Fused::rank - 2;

  index batch[larger<batch_rank, 1>];
  index row;
  index column;

  GX_INLINE index& along(int axis) {
    return axis < batch_rank ? batch[axis] : axis == batch_rank ? row : column;
  }

  // Counting in row-major order.
  GX_INLINE void set_batch(const fused_arguments<Fused>& arguments, index number) {
    GX_UNROLL
    for (int axis = batch_rank - 1; axis > 0; --axis) {
      batch[axis] = number % index(arguments.extents[axis]);
      number /= index(arguments.extents[axis]);
    }
    batch[0] = number;
  }

  GX_INLINE index batch_offset(const operand_argument<Fused::rank>& argument) const {
    index offset = 0;
    GX_UNROLL
    for (int axis = 0; axis < batch_rank; ++axis)
      offset += batch[axis] * index(argument.strides[axis]);
    return offset;
  }
};

// Counting in row-major order, by packs of `Width` columns.
template <int Width = 1, class Fused>
GX_INLINE position<Fused> numbered_position(const fused_arguments<Fused>& arguments,
                                            typename Fused::index number) {
  const auto packs = arguments.columns() / Width;
  const auto line = number < packs ? 0 : number / packs;
  position<Fused> at{
      {}, Fused::rank > 2 ? line % arguments.rows() : line, (number - line * packs) * Width};
  if (Fused::rank > 2) at.set_batch(arguments, line / arguments.rows());
  return at;
}

// `Rows` rows, each with `Runs` runs of `Width` neighbours, numbered in that order. Any of it may
// lie outside the step, but a packed operand's access must be wholly inside or wholly outside
// unless it is skewed.
template <class Fused, int Rows, int Runs, int Width>
struct patch {
  using index = typename Fused::index;
  static constexpr int rows = Rows;
  static constexpr int runs = Runs;
  static constexpr int width = Width;
  static constexpr int size = Rows * Runs * Width;

  position<Fused> first;
  index row_step;
  index run_step;

  GX_INLINE index rows_to(int element) const { return element / (Runs * Width) * row_step; }
  GX_INLINE index columns_to(int element) const {
    return element / Width % Runs * run_step + element % Width;
  }
  // Only a skewed patch's first run can start before its row does.
  GX_INLINE bool has_begun(int element) const {
    return !is_skewed<Fused> || element / Width % Runs > 0 || first.column + element % Width >= 0;
  }
};

// Finds one operand's elements within a patch.
template <class Operand, class Fused, class Patch>
class locator {
  using index = typename Fused::index;
  using T = typename Operand::type;

 public:
  GX_INLINE locator(const fused_arguments<Fused>& arguments, int number, const Patch& where)
      : where_(where),
        origin_(arguments.operands[number].origin),
        row_stride_(
            known<Operand::along_rows>(arguments.operands[number].strides[Fused::rank - 2])),
        column_stride_(
            known<Operand::along_columns>(arguments.operands[number].strides[Fused::rank - 1])),
        first_(where.first.batch_offset(arguments.operands[number]) +
               where.first.row * row_stride_ + where.first.column * column_stride_),
        rows_left_(arguments.rows() - where.first.row),
        columns_left_(arguments.columns() - where.first.column) {}

  // An axis along which the operand is constant cannot lead outside it.
  GX_INLINE bool is_before_the_end(int element) const {
    return (Operand::along_rows == stride::zero || where_.rows_to(element) < rows_left_) &&
           (Operand::along_columns == stride::zero || where_.columns_to(element) < columns_left_);
  }
  GX_INLINE bool contains(int element) const {
    return is_before_the_end(element) &&
           (Operand::along_columns == stride::zero || where_.has_begun(element));
  }
  GX_INLINE bool in_step(int element) const {
    return where_.rows_to(element) < rows_left_ && where_.columns_to(element) < columns_left_ &&
           where_.has_begun(element);
  }
  // Whether the whole patch lies between the operand's first and last elements, with so many to
  // spare at either end.
  GX_INLINE bool is_within(const fused_arguments<Fused>& arguments, int number, int spare) const {
    index last = 0;
    GX_UNROLL
    for (int axis = 0; axis < Fused::rank; ++axis)
      last += index(arguments.extents[axis] - 1) * index(arguments.operands[number].strides[axis]);
    const index reach =
        where_.rows_to(Patch::size - 1) * row_stride_ + where_.columns_to(Patch::size - 1);
    return first_ >= spare && first_ + reach + spare <= last;
  }

  // Constant distances are added to the pointer last, so that they become immediates.
  GX_INLINE T* address(int element) const {
    return static_cast<T*>(origin_) + (first_ + where_.rows_to(element) * row_stride_) +
           where_.columns_to(element) * column_stride_;
  }
  GX_INLINE int64 count(int element) const {
    return reinterpret_cast<int64>(origin_) + first_ + where_.rows_to(element) * row_stride_ +
           where_.columns_to(element) * column_stride_;
  }

 private:
  template <stride Class>
  static GX_INLINE index known(int64 value) {
    return Class == stride::any ? index(value) : index(Class != stride::zero);
  }

  const Patch& where_;
  void* origin_;
  index row_stride_, column_stride_, first_, rows_left_, columns_left_;
};

// How many columns the packs of a row can span.
template <int Width, class Fused>
GX_INLINE typename Fused::index spanned_columns(const fused_arguments<Fused>& arguments) {
  return arguments.columns() + (is_skewed<Fused> ? Width - 1 : 0);
}

// Moves a patch back to where its row's packs start.
template <class Fused, class Patch>
GX_INLINE Patch skewed(const fused_arguments<Fused>& arguments, Patch where) {
  if constexpr (is_skewed<Fused>) {
    constexpr int number = Fused::skewed_by;
    constexpr bool is_input = number < Fused::input_count;
    using operands = type_at<!is_input, tuple<typename Fused::inputs, typename Fused::outputs>>;
    using lead = type_at<is_input ? number : number - Fused::input_count, operands>;
    const auto address =
        reinterpret_cast<uint64>(locator<lead, Fused, Patch>(arguments, number, where).address(0));
    where.first.column -= int(uint32(address) / sizeof(typename lead::type) % Patch::width);
  }
  return where;
}

}  // namespace gx::detail::device
