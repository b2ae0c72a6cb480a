#include "runtime/recording/term.hpp"

#include <gx/indexing.hpp>

#include <fmt/format.h>
#include <boost/container/small_vector.hpp>

#include "runtime/memory/storage.hpp"
#include "runtime/recording/recording.hpp"

namespace gx::detail::terms {

struct term::node {
  // A leaf, a view, or any other node of the IR without its operands.
  choice<window, host_value, std::shared_ptr<const recording>, index_map, ir::node> what;
  std::vector<term> operands;
};

namespace {

term made_of(dtype type, const ir::node& item, std::vector<term> operands) {
  return {type, item.extents, {item, std::move(operands)}};
}

ir::scatter checked_scatter(int axis, ir::scatter_rule rule, index_t count) {
  constexpr index_t max_binned = (index_t{1} << 31) - 1;
  if (rule != ir::scatter_rule::binned_add || count <= max_binned) return {axis, rule};
  throw shape_error(fmt::format(
      "scatter_add or bincount: {} indices are more than the {} of one call; add them in parts",
      count, max_binned));
}

term without_conjugation(const blas_argument& source) {
  if (!source.formula) return source.elements;
  return {source.elements.type, source.elements.where.extents, {source.formula}};
}

}  // namespace

term::term(dtype type, const shape& extents, node top)
    : type_(type), extents_(extents), top_(std::make_shared<const node>(std::move(top))) {}
term::term(const window& elements) : term(elements.type, elements.where.extents, {elements}) {}
term::term(const host_value& number) : term(number.type, {}, {number}) {}
term::term(const blas_argument& source)
    : term(source.is_conjugated ? conj(without_conjugation(source)) : without_conjugation(source)) {
}

// Records each node once, however often it is used.
class term::recorder {
 public:
  explicit recorder(recording& out) : out_(out) {}

  value_id operator()(const node& top) {
    for (const auto& [earlier, id] : done_) {
      if (earlier == &top) return id;
    }
    ir::operand_list operands;
    for (const term& operand : top.operands) operands.push_back((*this)(*operand.top_));
    const value_id id = top.what.visit(
        [&](const window& elements) { return out_.add_input(elements, version_of(elements)); },
        [&](const host_value& number) { return out_.add_scalar(number); },
        [&](const std::shared_ptr<const recording>& part) { return out_.add_part(part, false); },
        [&](const index_map& map) { return out_.dag.add_view(map, operands[0]); },
        [&](const ir::node& item) { return add(item, operands); });
    done_.emplace_back(&top, id);
    return id;
  }

 private:
  value_id add(ir::node item, const ir::operand_list& operands) {
    if (const auto* const multiplying = item.does.get<ir::product>()) {
      return record_product(out_, multiplying->operand_type, {}, item.extents, operands[0],
                            operands[1]);
    }
    item.operands = operands;
    // A formula of small floats has not been rounded, and moving its elements does not round.
    if (item.does.is<ir::take, ir::reshape, ir::sort, ir::best>())
      item.type = out_.dag[operands[0]].type;
    return out_.dag.add(item);
  }

  recording& out_;
  boost::container::small_vector<std::pair<const node*, value_id>, 32> done_;
};

value_id term::record(recording& out) const { return recorder(out)(*top_); }

typed_formula term::as_formula(dtype destination) const {
  const auto record_self = [](const void* self, recording& out) {
    return static_cast<const term*>(self)->record(out);
  };
  return {{this, record_self}, destination};
}

term term::mapped(const index_map& map) const { return {type_, map.extents, {map, {*this}}}; }

term term::slice(int axis, index_t begin, index_t stop) const {
  std::array<subscript, max_rank> chosen;
  chosen.fill(to_subscript(all));
  chosen[axis] = {{begin}, {stop}};
  return mapped(slice_map(extents_, chosen));
}

term term::at(int axis, index_t index) const {
  const term single = slice(axis, index, index + 1);
  return single.mapped(squeeze_map(single.extents(), 1U << axis));
}

term number_in(dtype type, double value) {
  return real_type(compute_type(type)) == dtype::float32 ? number_of(float(value))
                                                         : number_of(value);
}

term apply(operation code, std::vector<term> operands) {
  dtype promoted = operands.back().type();
  shape extents;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!is_condition(code, int(i))) promoted = promote(promoted, operands[i].type());
    extents = broadcast_shapes(properties_of(code).name, extents, operands[i].extents());
  }
  const dtype operand = operand_type(code, promoted);
  const dtype computed = compute_type(operand);
  return made_of(result_type(code, operand),
                 {ir::elementwise{code, computed}, result_type(code, computed), extents},
                 std::move(operands));
}

term cast(dtype type, const term& value) {
  if (type == value.type()) return value;
  return made_of(type, {ir::elementwise{operation::cast, type}, type, value.extents()}, {value});
}

term rounded(const term& value) {
  return cast(value.type(), cast(compute_type(value.type()), value));
}

term iota(const shape& extents) {
  return made_of(dtype::int64, {ir::iota{}, dtype::int64, extents}, {});
}

term rounded_product(const term& a, const term& b) {
  const dtype type = promote(a.type(), b.type());
  if (kind_of(type) != number_kind::real) return mul(a, b);
  return cast(compute_type(type), of(operation::fma, a, b, number_in(type, -0.0)));
}

term places(index_t count, int rank, int axis) {
  return arange(count).mapped(along_axis_map(count, rank, axis));
}

term reshape(const term& source, const shape& extents) {
  if (extents == source.extents()) return source;
  return made_of(source.type(), {ir::reshape{}, {}, extents}, {source});
}

term concat(const term& a, const term& b, int axis) {
  const dtype type = promote(a.type(), b.type());
  const shape extents = joined_shape(a.extents(), b.extents(), axis);
  if (a.extent(axis) == 0 || b.extent(axis) == 0) return cast(type, a.extent(axis) == 0 ? b : a);
  return made_of(type, {ir::concat{axis}, compute_type(type), extents}, {a, b});
}

term take(const term& source, const term& indices, int axis) {
  if (indices.rank() == 0) return take(source, indices.expanded(0), axis).at(axis, 0);
  shape extents = source.extents();
  extents[axis] = indices.size();
  return made_of(source.type(),
                 {ir::take{axis}, {}, indices.rank() == 1 ? extents : indices.extents()},
                 {source, indices, fault_address});
}

term take_in_range(const term& source, const term& indices) {
  return made_of(source.type(), {ir::take{0, true}, {}, indices.extents()},
                 {source, indices, term(index_t{0})});
}

term scatter(const term& slices, const term& indices, int axis, const shape& extents,
             ir::scatter_rule rule, bad_index bad) {
  return made_of(
      slices.type(), {checked_scatter(axis, rule, indices.size()), slices.type(), extents},
      {slices, indices, bad == bad_index::is_reported ? fault_address : term(index_t{0})});
}

term scatter(const term& slices, const term& indices, int axis, const window& start,
             ir::scatter_rule rule) {
  return made_of(start.type,
                 {checked_scatter(axis, rule, indices.size()), start.type, start.where.extents},
                 {slices, indices, fault_address, start});
}

term reduce_over(reduction kind, const term& value, axis_set axes) {
  shape kept;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (!contains(axes, axis)) kept.append(value.extent(axis));
  }
  const dtype type = properties_of(kind).finds_index ? dtype::int64 : value.type();
  return made_of(type,
                 {ir::reduce{kind, axes, compute_type(value.type())}, compute_type(type), kept},
                 {value});
}

term scan(reduction kind, const term& value, int axis) {
  const dtype type = total_type(value.type());
  return made_of(type, {ir::scan{axis, kind}, compute_type(type), value.extents()}, {value});
}

sorted_terms sort(const term& keys, int axis, bool descends) {
  if (is_complex(keys.type())) {
    // NumPy's order, by stable sorts from its last criterion to its first.
    term order = sort(of(operation::imag, keys), axis, descends).indices;
    order = take(order, sort(take(real(keys), order, axis), axis, descends).indices, axis);
    order = take(order, sort(take(isnan(keys), order, axis), axis).indices, axis);
    return {take(keys, order, axis), order};
  }
  const term own = places(keys.extent(axis), keys.rank(), axis).broadcast(keys.extents());
  const term values =
      made_of(keys.type(), {ir::sort{axis, descends}, {}, keys.extents()}, {keys, own});
  return {values, made_of(dtype::int64, {ir::result{1}, dtype::int64, keys.extents()}, {values})};
}

sorted_terms known_best(const sorted_terms& found, const term& lines, bool descends) {
  const shape& extents = found.values.extents();
  const term values = made_of(lines.type(), {ir::best{descends}, {}, extents},
                              {found.values, found.indices, lines});
  return {values, made_of(dtype::int64, {ir::result{1}, dtype::int64, extents}, {values})};
}

term sorted_values(const term& keys, int axis) {
  if (is_complex(keys.type())) return sort(keys, axis).values;
  return made_of(keys.type(), {ir::sort{axis, false}, {}, keys.extents()}, {keys});
}

term fourier(fourier_kind kind, const term& source, int rank, index_t length) {
  const dtype spectral = promote(compute_type(floating_type(source.type())), dtype::complex64);
  const dtype type = kind == fourier_kind::to_real ? real_type(spectral) : spectral;
  shape extents = source.extents();
  extents[extents.rank - 1] = length;
  return made_of(type, {ir::fourier{kind, rank}, type, extents}, {source});
}

term matmul(const term& a, const term& b) {
  const dtype operand = promote(a.type(), b.type());
  return made_of(product_type(operand),
                 {ir::product{operand}, ir::product_result_type(operand),
                  product_shape(a.extents(), b.extents())},
                 {a, b});
}

term structured(const term& matrix, structure form) {
  return made_of(matrix.type(),
                 {ir::structured{form}, compute_type(matrix.type()), matrix.extents()}, {matrix});
}

term solve(const term& matrix, structure form, const term& right_side,
           std::optional<index_t> bandwidth) {
  const dtype type = floating_type(promote(matrix.type(), right_side.type()));
  return made_of(type, {ir::solve{form, bandwidth}, compute_type(type), right_side.extents()},
                 {matrix, right_side});
}

eliminated_terms eliminate(ir::elimination_goal goal, dtype type, std::vector<term> operands) {
  shape extents = operands.back().extents();
  if (goal == ir::elimination_goal::pivots) extents[2] = 1;
  const term result = made_of(type, {ir::eliminate{goal}, type, extents}, std::move(operands));
  return {result,
          made_of(dtype::int32, {ir::result{1}, dtype::int32, {1, {extents[0]}}}, {result})};
}

window evaluate(const term& value, dtype type) {
  return detail::evaluate(value.as_formula(type).source, type);
}

window evaluate_whole(const term& value, dtype type) {
  window result = evaluate(value, type);
  if (result.owner->group == nullptr) return result;
  window whole = allocate_on({&result.owner->device(), placement_beside(result).queue}, type,
                             packed_layout(value.extents()));
  write(whole, result);
  return whole;
}

std::array<window, 2> evaluate_both(const term& first, const term& second) {
  std::array made{window{.type = first.type()}, window{.type = second.type()}};
  assign_all(std::array{destination{&made.front(), true}, destination{&made.back(), true}},
             std::array{first.as_formula(first.type()), second.as_formula(second.type())});
  return made;
}

void write(const window& destination, const term& value) {
  assign(destination, value.as_formula(destination.type).source);
}

index_t read_integer(const term& value) {
  return download<index_t>(evaluate(value, dtype::int64)).at(0);
}

}  // namespace gx::detail::terms
