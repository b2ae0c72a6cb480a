#include "support/random_formulas.hpp"

#include <fmt/format.h>

#include <cmath>

namespace gx::testing {
namespace {

using plain = const plain_matrix&;
using element_rule = std::function<double(plain a, plain b, index_t i, index_t j)>;

random_formula made_from(const std::string& name, const expr<double, 2>& formula,
                         const random_formula& a, const random_formula* b,
                         const element_rule& rule) {
  random_formula made{formula, {}, a.uses};
  made.text = fmt::format("{}:{}x{}({}{})", name, formula.rows(), formula.cols(), a.text,
                          b != nullptr ? ", " + b->text : "");
  if (b != nullptr) made.uses.insert(b->uses.begin(), b->uses.end());
  made.meaning = [rule, rows = formula.rows(), cols = formula.cols(), first = a.meaning,
                  second = b != nullptr ? b->meaning : nullptr] {
    const plain_matrix x = first();
    const plain_matrix y = second ? second() : plain_matrix{};
    return plain_matrix{
        rows, cols, tabulate(rows, cols, [&](index_t i, index_t j) { return rule(x, y, i, j); })};
  };
  return made;
}

random_formula transposed(const random_formula& a) {
  return made_from("t", a.formula.t(), a, nullptr,
                   [](plain x, plain, index_t i, index_t j) { return x(j, i); });
}

double product_at(plain a, plain b, index_t i, index_t j) {
  double total = 0;
  for (index_t k = 0; k < a.cols; ++k) total += a(i, k) * b(k, j);
  return total;
}

// Folds the line through (i, j) that runs along the axis.
template <class Fold>
double folded(plain a, index_t along, index_t i, index_t j, double total, Fold fold) {
  for (index_t k = 0; k < (along == 0 ? a.rows : a.cols); ++k)
    total = fold(total, along == 0 ? a(k, j) : a(i, k));
  return total;
}

double larger(double a, double b) { return std::max(a, b); }

}  // namespace

index_t formula_maker::any_extent() {
  constexpr std::array<index_t, 10> extents{0, 1, 1, 1, 2, 2, 3, 4, 7, 17};
  return extents[below(extents.size())];
}

plain_matrix formula_maker::any_values(index_t rows, index_t cols) {
  return {rows, cols, tabulate(rows, cols, [&](index_t, index_t) {
            return double(below(2001) - 1000) / 1000;
          })};
}

random_formula formula_maker::make(index_t rows, index_t cols, int depth) {
  if (depth == 0) return leaf(rows, cols);
  constexpr std::array kinds{&formula_maker::elementwise,   &formula_maker::elementwise,
                             &formula_maker::product,       &formula_maker::sparse_product,
                             &formula_maker::reduction,     &formula_maker::along_an_axis,
                             &formula_maker::along_an_axis, &formula_maker::rearranged};
  return (this->*kinds[below(kinds.size())])(rows, cols, depth - 1);
}

random_formula formula_maker::leaf(index_t rows, index_t cols) {
  for (int tries = 0; tries < 3; ++tries) {
    const index_t number = below(variables.size());
    variable& chosen = variables[number];
    if (chosen.model.rows < rows || chosen.model.cols < cols) continue;
    const index_t top = below(chosen.model.rows - rows + 1);
    const index_t first = below(chosen.model.cols - cols + 1);
    const random_formula whole{
        {}, [&chosen] { return chosen.model; }, {&chosen}, fmt::format("v{}", number)};
    return made_from(fmt::format("block@{},{}", top, first),
                     chosen.tensor.block(top, first, rows, cols), whole, nullptr,
                     [=](plain x, plain, index_t i, index_t j) { return x(top + i, first + j); });
  }
  plain_matrix constant = any_values(rows, cols);
  return {matrix<double>(rows, cols, constant.elements, below(2) == 0 ? row_major : col_major),
          [=] { return constant; },
          {},
          fmt::format("constant:{}x{}", rows, cols)};
}

random_formula formula_maker::elementwise(index_t rows, index_t cols, int depth) {
  const random_formula a = make(rows, cols, depth);
  if (below(4) == 0) {
    // Uses one value twice, and in two places.
    return made_from("less_its_sums", a.formula - sum(a.formula, axis(1), keepdims), a, nullptr,
                     [](plain x, plain, index_t i, index_t j) {
                       return x(i, j) - folded(x, 1, i, j, 0, std::plus{});
                     });
  }
  const index_t other_rows = below(3) == 0 ? 1 : rows;
  const random_formula b = make(other_rows, below(3) == 0 ? 1 : cols, depth);
  if (below(2) == 0) {
    return made_from("add", a.formula + b.formula, a, &b,
                     [](plain x, plain y, index_t i, index_t j) { return x(i, j) + y(i, j); });
  }
  return made_from(
      "gate", mul(tanh(b.formula), a.formula), a, &b,
      [](plain x, plain y, index_t i, index_t j) { return x(i, j) * std::tanh(y(i, j)); });
}

random_formula formula_maker::product(index_t rows, index_t cols, int depth) {
  const index_t inner = any_extent();
  const random_formula a = make(rows, inner, depth);
  const random_formula b = make(inner, cols, depth);
  if (cols == 1 && below(2) == 0)
    return made_from("matrix_vector", as_col(a.formula * b.formula.col(0)), a, &b, product_at);
  return made_from("product", a.formula * b.formula, a, &b, product_at);
}

random_formula formula_maker::sparse_product(index_t rows, index_t cols, int depth) {
  const index_t inner = any_extent();
  const bool is_left = below(2) == 0;
  plain_matrix entries = is_left ? any_values(rows, inner) : any_values(inner, cols);
  std::vector<index_t> at_rows, at_columns;
  std::vector<double> stored;
  const index_t density = below(4);
  for (index_t place = 0; place < std::ssize(entries.elements); ++place) {
    if (below(3) >= density) entries.elements[place] = 0;
    if (entries.elements[place] == 0) continue;
    at_rows.push_back(place / entries.cols);
    at_columns.push_back(place % entries.cols);
    stored.push_back(entries.elements[place]);
  }
  const random_formula dense = is_left ? make(inner, cols, depth) : make(rows, inner, depth);
  const auto multiplied = [&](const sparse_view<double>& sparse) -> expr<double, 2> {
    if (!is_left) return dense.formula * sparse;
    if (cols == 1 && below(2) == 0) return as_col(sparse * dense.formula.col(0));
    return sparse * dense.formula;
  };
  const bool has_blocks = entries.rows % 2 == 0 && entries.cols % 2 == 0;
  const expr<double, 2> formula =
      has_blocks ? multiplied(bsr_matrix<double>::from_triplets(entries.rows, entries.cols, 2,
                                                                at_rows, at_columns, stored))
                 : multiplied(csr_matrix<double>::from_triplets(entries.rows, entries.cols, at_rows,
                                                                at_columns, stored));
  return made_from(is_left ? "sparse_times" : "times_sparse", formula, dense, nullptr,
                   [=](plain x, plain, index_t i, index_t j) {
                     return is_left ? product_at(entries, x, i, j) : product_at(x, entries, i, j);
                   });
}

random_formula formula_maker::reduction(index_t rows, index_t cols, int depth) {
  if (rows != 1 && cols != 1) return elementwise(rows, cols, depth);
  const index_t along = rows == 1 && (cols != 1 || below(2) == 0) ? 0 : 1;
  const index_t length = any_extent();
  const random_formula a = along == 0 ? make(length, cols, depth) : make(rows, length, depth);
  if (length > 0 && below(2) == 0) {
    return made_from("max", max(a.formula, axis(along), keepdims), a, nullptr,
                     [=](plain x, plain, index_t i, index_t j) {
                       return folded(x, along, i, j, -infinity, larger);
                     });
  }
  return made_from(
      "sum", expand_dims(sum(a.formula, axis(along)), axis(along)), a, nullptr,
      [=](plain x, plain, index_t i, index_t j) { return folded(x, along, i, j, 0, std::plus{}); });
}

// Along axis 0, or through two transposes along axis 1.
random_formula formula_maker::along_an_axis(index_t rows, index_t cols, int depth) {
  if (below(3) == 0) return transposed(along_an_axis(cols, rows, depth));
  const index_t choice = below(5);
  if (choice == 0) {
    const index_t length = std::max<index_t>(any_extent(), rows > 0 ? 1 : 0);
    const random_formula a = make(length, cols, depth);
    std::vector<index_t> indices(rows);
    for (index_t& index : indices) index = below(length);
    return made_from("take", take(a.formula, vector<index_t>(indices), axis(0)), a, nullptr,
                     [=](plain x, plain, index_t i, index_t j) { return x(indices[i], j); });
  }
  if (choice == 1) {
    const index_t first = below(rows + 1);
    const random_formula a = make(first, cols, depth);
    const random_formula b = make(rows - first, cols, depth);
    const expr<double, 2> joined = concat(a.formula, b.formula, axis(0));
    if (first == 0 ||
        first == rows) {  // An empty part is left out, and so its tensors are not held.
      return made_from("concat", joined, first == rows ? a : b, nullptr,
                       [](plain x, plain, index_t i, index_t j) { return x(i, j); });
    }
    return made_from("concat", joined, a, &b, [=](plain x, plain y, index_t i, index_t j) {
      return i < first ? x(i, j) : y(i - first, j);
    });
  }
  const random_formula a = make(rows, cols, depth);
  if (choice == 2) {
    return made_from("cumsum", cumsum(a.formula, axis(0)), a, nullptr,
                     [](plain x, plain, index_t i, index_t j) {
                       double total = 0;
                       for (index_t k = 0; k <= i; ++k) total += x(k, j);
                       return total;
                     });
  }
  return made_from(
      "softmax", softmax(a.formula, axis(0)), a, nullptr, [](plain x, plain, index_t i, index_t j) {
        const double top = folded(x, 0, i, j, -infinity, larger);
        return std::exp(x(i, j) - top) / folded(x, 0, i, j, 0, [&](double total, double value) {
                 return total + std::exp(value - top);
               });
      });
}

random_formula formula_maker::rearranged(index_t rows, index_t cols, int depth) {
  switch (below(4)) {
    case 0: return transposed(make(cols, rows, depth));
    case 1: {
      const random_formula a = make(cols, rows, depth);
      return made_from(
          "reshape", reshape(a.formula, {rows, cols}), a, nullptr,
          [=](plain x, plain, index_t i, index_t j) { return x.elements[i * cols + j]; });
    }
    case 2: {
      const random_formula a = make(rows, cols, depth);
      return made_from("flip", flip(a.formula, axis(1)), a, nullptr,
                       [=](plain x, plain, index_t i, index_t j) { return x(i, cols - 1 - j); });
    }
    default: {
      const random_formula a = make(rows + 1, 2 * cols, depth);
      return made_from("slice", a.formula(range(1, end), range(0, end, 2)), a, nullptr,
                       [](plain x, plain, index_t i, index_t j) { return x(i + 1, 2 * j); });
    }
  }
}

}  // namespace gx::testing
