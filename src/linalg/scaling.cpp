#include "linalg/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace gx::detail::linalg {
namespace {

using terms::term;

struct exponent_range {
  int lowest_safe, highest_safe;  // for the largest element, so that sums of squares are accurate
  int lowest_normal;
};

exponent_range range_of(dtype type) {
  return real_type(type) == dtype::float32 ? exponent_range{-30, 50, -126}
                                           : exponent_range{-400, 480, -1022};
}

term number(double value) { return make_host_value(dtype::float64, &value); }

// Unlike the modulus, this cannot overflow.
term magnitudes(const term& elements) {
  const auto size = [](const term& part) { return terms::apply(operation::abs, {part}); };
  if (!is_complex(elements.type())) return size(elements);
  return maximum(size(real(elements)), size(terms::apply(operation::imag, {elements})));
}

std::vector<double> on_host(const term& values) {
  return download<double>(terms::evaluate(values, dtype::float64));
}

// Going up loses nothing, so it goes all the way to 1. Going down stops as soon as it can.
int shift_for(double largest, const exponent_range& range) {
  if (largest == 0 || !std::isfinite(largest)) return 0;
  const int exponent = std::ilogb(largest);
  if (exponent < range.lowest_safe) return -std::max(exponent, range.lowest_normal);
  return std::min(range.highest_safe - exponent, 0);
}

std::vector<int> shifts_for_lines(const window& matrix, int along) {
  std::vector<int> shifts;
  if (matrix.where.extents.size() == 0) return shifts;
  for (const double largest : on_host(reduce(reduction::max, magnitudes(matrix), along)))
    shifts.push_back(shift_for(largest, range_of(matrix.type)));
  return shifts;
}

bool is_all_zero(const std::vector<int>& shifts) {
  return std::all_of(shifts.begin(), shifts.end(), [](int shift) { return shift == 0; });
}

// On the device of `model`.
term powers_of_two(const window& model, const std::vector<int>& shifts) {
  std::vector<double> powers(shifts.size());
  std::transform(shifts.begin(), shifts.end(), powers.begin(),
                 [](int shift) { return std::ldexp(1.0, shift); });
  const window uploaded = allocate_beside(model, dtype::float64, {1, {std::ssize(powers)}});
  copy_from_host(uploaded, powers.data(), powers.size());
  return uploaded;
}

void multiply(const window& array, const term& factors) {
  assign(array, mul(factors, array).as_formula(array.type).source);
}

term reciprocal(const term& factors) {
  return terms::apply(operation::divide, {number(1), factors});
}

}  // namespace

term scaling::largest_safe(dtype type) {
  return number(std::ldexp(1.0, range_of(type).highest_safe));
}

term scaling::may_change(const term& elements) {
  const exponent_range range = range_of(elements.type());
  const term size = magnitudes(elements);
  const term is_extreme =
      (size > index_t{0} && size < number(std::ldexp(1.0, range.lowest_safe))) ||
      size > largest_safe(elements.type());
  return reduce_over(reduction::max, is_extreme, (1U << elements.rank()) - 1);
}

scaling scaling::of_whole(const window& matrix) {
  scaling found;
  if (matrix.where.extents.size() == 0) return found;
  const term largest = reduce(reduction::max, reduce(reduction::max, magnitudes(matrix), 0), 0);
  if (const int shift = shift_for(on_host(largest)[0], range_of(matrix.type)); shift != 0)
    found.factors_ = number(std::ldexp(1.0, shift)).as_row().as_row();
  return found;
}

scaling scaling::of_columns(const window& matrix) {
  scaling found;
  std::vector<int> shifts = shifts_for_lines(matrix, 0);
  if (is_all_zero(shifts)) return found;
  const term sizes = magnitudes(matrix);
  const term unless_zero = where(sizes, sizes, number(std::numeric_limits<double>::max()));
  const std::vector<double> smallest = on_host(reduce(reduction::min, unless_zero, 0));
  for (std::size_t i = 0; i < shifts.size(); ++i) {
    if (shifts[i] >= 0) continue;
    const int lowest_shift = range_of(matrix.type).lowest_normal - std::ilogb(smallest[i]);
    shifts[i] = std::clamp(lowest_shift, shifts[i], 0);
  }
  found.factors_ = powers_of_two(matrix, shifts).as_row();
  return found;
}

scaling scaling::of_tiny_rows(const window& matrix) {
  scaling found;
  std::vector<int> shifts = shifts_for_lines(matrix, 1);
  for (int& shift : shifts) shift = std::max(shift, 0);
  if (!is_all_zero(shifts)) found.factors_ = powers_of_two(matrix, shifts).as_col();
  return found;
}

void scaling::apply(const window& matrix) const {
  if (factors_) multiply(matrix, *factors_);
}

void scaling::undo(const window& array) const {
  const bool is_vector = array.where.extents.rank == 1;
  if (factors_)
    multiply(is_vector ? array.mapped(expand_map(array.where.extents, 0)) : array,
             reciprocal(*factors_));
}

// In one step, because the two factors are often each other's opposites.
void scaling::restore_solution(const window& x, const scaling& of_right_sides) const {
  if (!factors_) return of_right_sides.undo(x);
  multiply(x, terms::apply(operation::divide,
                           {factors_->t(), of_right_sides.factors_.value_or(number(1))}));
}

}  // namespace gx::detail::linalg
