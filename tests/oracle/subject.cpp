// Computes every function, source and reduction for one element type, on inputs that check.py has
// written, and saves each result as FOLDER/NAME.RESULT_TYPE.npy.
// usage: oracle_subject TYPE FOLDER
#include <gx/core/operations.hpp>

// This comes before <gx/gx.hpp>, which takes the table away.
namespace {
#define GX_ROW(name, ...)                                            \
  visit(#name, std::integral_constant<operation, operation::name>{}, \
        [](const auto&... operands) { return name(operands...); });
void for_each_named_function(auto visit) {
  using gx::detail::operation;
  GX_NAMED_OPERATIONS(GX_ROW)
}
#undef GX_ROW
}  // namespace

#include <gx/gx.hpp>

#include <iostream>

namespace {

using namespace gx;
using detail::dtype;
using detail::dtype_of;
using detail::operation;

std::string folder;

template <class T, int Rank>
void keep_as(const std::string& name, const expr<T, Rank>& result) {
  save(folder + "/" + name + "." + std::string(name_of(dtype_of<T>)) + ".npy", result);
}

template <expression E>
void keep(const std::string& name, const E& result) {
  keep_as(name, expr(result));
}

void for_each_type(auto visit) {
  for (std::size_t type = 0; type < detail::dtype_table.size(); ++type)
    detail::visit_dtype(dtype(type), visit);
}

template <class T>
void run_functions(const vector<T>& a, const vector<T>& b, const vector<T>& c) {
  const auto visit = [&](const char* name, auto code, auto function) {
    constexpr int arity = properties_of(code).arity;
    if constexpr (!accepts(code, operand_type(code, dtype_of<T>))) {
      return;
    } else if constexpr (arity == 1) {
      keep(name, function(a));
    } else if constexpr (arity == 2) {
      keep(name, function(a, b));
    } else {
      keep(name, function(a, b, c));
    }
  };
  for_each_named_function(visit);
#define GX_BINARY(name, symbol)                                      \
  visit(#name, std::integral_constant<operation, operation::name>{}, \
        [](const auto& x, const auto& y) { return x symbol y; });
#define GX_UNARY(name, symbol)                                       \
  visit(#name, std::integral_constant<operation, operation::name>{}, \
        [](const auto& x) { return symbol x; });
  // clang-format off
  GX_BINARY(add, +) GX_BINARY(subtract, -) GX_BINARY(divide, /) GX_UNARY(negate, -)
  GX_BINARY(equal, ==) GX_BINARY(not_equal, !=) GX_BINARY(less, <) GX_BINARY(less_equal, <=)
  GX_BINARY(greater, >) GX_BINARY(greater_equal, >=)
  GX_BINARY(logical_and, &&) GX_BINARY(logical_or, ||) GX_UNARY(logical_not, !)
  // clang-format on
#undef GX_UNARY
#undef GX_BINARY
                  keep("times_a_tenth", a * 0.1);
  keep("plus_one", a + 1);
  keep("equal_to_a_tenth", a == 0.1);
  if constexpr (!detail::is_std_complex<T>) {
    keep("at_most_a_tenth", a <= 0.1);
    keep("below_a_large_integer", a < 5'000'000'000);
  }
}

template <class T>
void run_conversions(const vector<T>& a) {
  for_each_type([&]<class Other>(std::type_identity<Other>) {
    const std::string other(name_of(dtype_of<Other>));
    keep("cast-" + other, cast<Other>(a));
    keep("promoted-" + other, a + vector<Other>(ones<Other>({1})));
  });
}

template <class T>
void run_reductions(const std::string& suffix, const matrix<T>& source, axis along) {
  keep("sum" + suffix, sum(source, along));
  keep("prod" + suffix, prod(source, along));
  keep("mean" + suffix, mean(source, along));
  keep("variance" + suffix, variance(source, along));
  keep("stddev" + suffix, stddev(source, along));
  keep("norm" + suffix, norm(source, along));
  keep("any_of" + suffix, any_of(source, along));
  keep("all_of" + suffix, all_of(source, along));
  keep("cumsum" + suffix, cumsum(source, along));
  if constexpr (!detail::is_std_complex<T>) {
    keep("min" + suffix, min(source, along));
    keep("max" + suffix, max(source, along));
    keep("argmin" + suffix, argmin(source, along));
    keep("argmax" + suffix, argmax(source, along));
    keep("logsumexp" + suffix, logsumexp(source, along));
    keep("softmax" + suffix, softmax(source, along));
    keep("log_softmax" + suffix, log_softmax(source, along));
  }
}

template <class T>
void run_sources(const vector<T>& a) {
  keep("zeros", zeros<T>({2, 3}));
  keep("ones", ones<T>({2, 3}));
  keep("eye", eye<T>(3, 5));
  keep("arange", arange<T>(100));
  keep("full", full<T>({3}, a(end - 1).item()));
  keep("diag", diag(a(range(0, end, a.size() / 20 + 1))));
  const matrix<double> spans = load<matrix<double>>(folder + "/inputs/spans.npy");
  for (index_t row = 0; row < spans.rows(); ++row) {
    const std::vector<double> span = spans.row(row).to_host();
    keep("linspace-" + std::to_string(row), linspace<T>(span[0], span[1], index_t(span[2])));
  }
}

template <class T>
void run() {
  const auto operands = load<matrix<T>>(folder + "/inputs/operands.npy");
  const vector<T> a = operands.row(0), b = operands.row(1), c = operands.row(2);
  run_functions(a, b, c);
  run_conversions(a);
  run_sources(a);
  run_reductions<T>("-pairs", operands(range(0, 2), all), axis(0));
  run_reductions("-single", load<matrix<T>>(folder + "/inputs/single.npy"), axis(1));
  run_reductions("-long", load<matrix<T>>(folder + "/inputs/long.npy"), axis(1));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  folder = argv[2];
  for_each_type([&]<class T>(std::type_identity<T>) {
    if (name_of(dtype_of<T>) == argv[1]) run<T>();
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
