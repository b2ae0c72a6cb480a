// The one expression template: a tag that says what happens, and a tuple of operands.
#pragma once

#include <gx/detail/conversion.hpp>
#include <gx/detail/recording.hpp>
#include <gx/subscripts.hpp>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <utility>

namespace gx::detail {

// The library's way into the public classes.
struct access {
  using lookup_anchor = axis::lookup_anchor;

  template <class E>
  static auto& window_of(E& array) {
    return array.window_;
  }
  template <class E>
  static const shape& shape_of(const E& expression) {
    return expression.extents();
  }
  template <class E>
  static const auto& recording_of(const E& shared) {
    return shared.recording_;
  }
  template <class E>
  static const auto& elements_of(const E& reshaped) {
    return reshaped.elements_;
  }
  template <class Step>
  static const auto& work_of(const Step& captured) {
    return captured.work_;
  }
  template <class S>
  static const auto& parts_of(const S& sparse) {
    return sparse.parts_;
  }
  template <class S>
  static auto format_of(auto... block_size) {
    return S::format(block_size...);
  }
  template <class E, class... Parts>
  static E make(Parts&&... parts) {
    return E(access{}, std::forward<Parts>(parts)...);
  }
};

namespace isolated {

template <class Derived, class T, int Rank>
class expression_interface;

template <class Tag, class... Operands>
class node : public expression_interface<node<Tag, Operands...>, typename Tag::type, Tag::rank> {
 public:
  static constexpr int node_count = (1 + ... + Operands::node_count);

  node(Tag tag, const shape& extents, Operands... operands)
      : tag_(std::move(tag)), extents_(extents), operands_(std::move(operands)...) {}
  node(const node&) = default;
  node(node&&) noexcept = default;
  ~node() = default;
  // `auto e = A + B; e = ...` would have to keep e's type: gx::expr is the rebindable one.
  node& operator=(const node&) = delete;
  node& operator=(node&&) = delete;
  template <expression_or_scalar E>
  node& operator=(const E& /*source*/) {
    static_assert(never<E>,
                  "this is a formula, which cannot be assigned: in place of auto, declare a "
                  "gx::matrix<T> to keep the values, or a gx::expr<T, Rank> to keep the formula");
    return *this;
  }

  const shape& extents() const { return extents_; }

  value_id record(recording& out) const {
    return boost::hana::unpack(operands_, [&](const Operands&... operands) {
      return tag_.record(out, extents_, {operands.record(out)...});
    });
  }

 private:
  Tag tag_;
  shape extents_;
  boost::hana::basic_tuple<Operands...> operands_;
};

// Tags: the result's type and rank, and how the node records itself.

using value_ids = std::initializer_list<value_id>;

template <class T, int Rank>
struct typed {
  using type = T;
  static constexpr int rank = Rank;
};

template <class T, int Rank>
struct input_tag : typed<T, Rank> {
  window source;
  std::uint64_t version;

  value_id record(recording& out, const shape& /*extents*/, value_ids /*operands*/) const {
    return record_input(out, source, version);
  }
};

// `WasNarrow` says that it is a double, but was written as a float.
template <class T, bool WasNarrow = false>
struct scalar_tag : typed<T, 0> {
  host_value value;

  value_id record(recording& out, const shape& /*extents*/, value_ids /*operands*/) const {
    return record_scalar(out, value);
  }
};

template <class T, int Rank>
struct shared_tag : typed<T, Rank> {
  std::shared_ptr<const recording> part;
  bool live;

  value_id record(recording& out, const shape& /*extents*/, value_ids /*operands*/) const {
    return record_shared(out, part, live);
  }
};

// What a reshape of memory gives: a window where strides can express it, and otherwise a formula.
struct window_or_formula {
  window place;  // of a formula, only the extents
  std::shared_ptr<const recording> formula;
};

template <class T, int Rank>
struct reshaped_tag : typed<T, Rank> {
  window_or_formula source;
  std::uint64_t version;

  value_id record(recording& out, const shape& /*extents*/, value_ids /*operands*/) const {
    return source.formula ? record_shared(out, source.formula, false)
                          : record_input(out, source.place, version);
  }
};

template <operation Code, dtype Operand, class T, int Rank>
struct elementwise_tag : typed<T, Rank> {
  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return record_elementwise(out, Code, Operand, extents, operands);
  }
};

template <class T, int Rank>
struct view_tag : typed<T, Rank> {
  index_map map;

  value_id record(recording& out, const shape& /*extents*/, value_ids operands) const {
    return record_view(out, map, *operands.begin());
  }
};

template <class T, int Rank>
struct reshape_tag : typed<T, Rank> {
  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return record_reshape(out, extents, *operands.begin());
  }
};

template <dtype Operand, int Rank>
struct product_tag : typed<type_of<product_type(Operand)>, Rank> {
  std::optional<precision> requested;

  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return record_product(out, Operand, requested, extents, operands.begin()[0],
                          operands.begin()[1]);
  }
};

template <reduction Kind, dtype Operand, class T, int Rank>
struct reduction_tag : typed<T, Rank> {
  axis_set axes;

  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return record_reduction(out, Kind, Operand, axes, extents, *operands.begin());
  }
};

template <class T, int Rank>
struct take_tag : typed<T, Rank> {
  int axis;

  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return record_take(out, axis, extents, operands.begin()[0], operands.begin()[1]);
  }
};

template <class T, int Rank>
struct roll_tag : typed<T, Rank> {
  int axis;
  index_t shift;

  value_id record(recording& out, const shape& /*extents*/, value_ids operands) const {
    return record_roll(out, axis, shift, *operands.begin());
  }
};

template <class T, int Rank>
struct concat_tag : typed<T, Rank> {
  int axis;

  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return record_concat(out, compute_type(dtype_of<T>), axis, extents, operands);
  }
};

template <class T, int Rank>
struct scan_tag : typed<T, Rank> {
  reduction kind;
  int axis;

  value_id record(recording& out, const shape& /*extents*/, value_ids operands) const {
    return record_scan(out, kind, compute_type(dtype_of<T>), axis, *operands.begin());
  }
};

template <remark Kind, class T, int Rank>
struct remark_tag : typed<T, Rank> {
  value_id record(recording& out, const shape& /*extents*/, value_ids operands) const {
    record_remark(out, Kind);
    return *operands.begin();
  }
};

}  // namespace isolated

template <class E>
using value_t = typename std::remove_cvref_t<E>::value_type;

template <class Node>
formula formula_of(const Node& source) {
  return {&source, [](const void* expression, recording& out) {
            return static_cast<const Node*>(expression)->record(out);
          }};
}

// Any expression as a node. This is the moment at which a tensor's version is taken.
template <expression E>
decltype(auto) to_node(E&& source) {
  if constexpr (in_memory<E>) {
    using tag = input_tag<value_t<E>, rank_of<E>>;
    const window& elements = access::window_of(source);
    return node<tag>(tag{{}, elements, version_of(elements)}, elements.where.extents);
  } else if constexpr (std::is_same_v<std::remove_cvref_t<E>, expr<value_t<E>, rank_of<E>>>) {
    using tag = shared_tag<value_t<E>, rank_of<E>>;
    return node<tag>(tag{{}, access::recording_of(source), false}, access::shape_of(source));
  } else if constexpr (is_reshaped<std::remove_cvref_t<E>>) {
    using tag = reshaped_tag<value_t<E>, rank_of<E>>;
    const window_or_formula& elements = access::elements_of(source);
    return node<tag>(tag{{}, elements, version_of(elements.place)}, access::shape_of(source));
  } else {
    return std::forward<E>(source);
  }
}

template <class T, host_scalar Scalar>
auto scalar_node(const Scalar& value) {
  constexpr bool was_narrow =
      std::is_same_v<T, double> && compute_type(element_dtype<Scalar>()) == dtype::float32;
  const T converted = convert_scalar<T>(value);
  return node<scalar_tag<T, was_narrow>>({{}, make_host_value(dtype_of<T>, &converted)}, shape{});
}

// Nodes hold their operands by value, so each reuse of an `auto` doubles the type. Past this size
// a tree becomes a shared graph.
inline constexpr int max_inline_nodes = 32;

template <class Tag, expression... Operands>
auto make_node(Tag tag, const shape& extents, Operands&&... operands) {
  using result = node<Tag, std::remove_cvref_t<decltype(to_node(std::declval<Operands>()))>...>;
  if constexpr (result::node_count > max_inline_nodes) {
    return expr<typename Tag::type, Tag::rank>(
        result(std::move(tag), extents, to_node(std::forward<Operands>(operands))...));
  } else {
    return result(std::move(tag), extents, to_node(std::forward<Operands>(operands))...);
  }
}

window_or_formula reshaped_elements(const window_or_formula& source, const shape& extents);
window_or_formula mapped_elements(const window_or_formula& source, const index_map& map);

// A view of memory, or a lazy view of a formula.
template <int Rank, expression E>
auto mapped(E&& source, const index_map& map) {
  static_assert(Rank <= max_rank, "gx supports ranks up to 8");
  if constexpr (in_memory<E>) {
    using result = view<std::remove_pointer_t<decltype(source.data())>, Rank>;
    return access::make<result>(access::window_of(source).mapped(map));
  } else if constexpr (is_reshaped<std::remove_cvref_t<E>>) {
    return access::make<reshaped<value_t<E>, Rank>>(
        mapped_elements(access::elements_of(source), map));
  } else {
    return make_node(view_tag<value_t<E>, Rank>{{}, map}, map.extents, std::forward<E>(source));
  }
}

// The elements in memory. A formula is computed first, as elements of `As` if that is given.
template <class As = void, expression E>
window materialized(const E& source) {
  if constexpr (in_memory<E>) {
    return access::window_of(source);
  } else {
    using element = std::conditional_t<std::is_void_v<As>, value_t<E>, As>;
    return evaluate(formula_of(to_node(source)), dtype_of<element>);
  }
}

}  // namespace gx::detail
