// Computes every function, source and reduction for one element type, on inputs that check.py has
// written, and saves each result as FOLDER/NAME.RESULT_TYPE.npy.
// usage: oracle_subject TYPE FOLDER
#include <gx/gx.hpp>

#include <iostream>

#include "runtime/recording/term.hpp"

namespace {

using namespace gx;
using detail::dtype;
using detail::dtype_of;
using detail::operation;
using detail::terms::term;

std::string folder;

void keep_elements(const std::string& name, const detail::window& result) {
  detail::save_array(folder + "/" + name + "." + std::string(name_of(result.type)) + ".npy",
                     result);
}

template <expression E>
void keep(const std::string& name, const E& result) {
  keep_elements(name, detail::materialized(result));
}

void for_each_type(auto visit) {
  for (std::size_t type = 0; type < detail::dtype_table.size(); ++type)
    detail::visit_dtype(dtype(type), visit);
}

// These two are terms, because every operation for every type would take minutes to compile. They
// follow the same tables as the public expressions.
void run_operations(const std::vector<term>& operands) {
  const dtype type = operands[0].type();
  for (auto code = operation{}; code != operation::precedes; code = operation(int(code) + 1)) {
    if (!accepts(code, operand_type(code, type)) ||
        (code == operation::nextafter && compute_type(type) != type))
      continue;
    keep_elements(std::string(properties_of(code).name),
                  evaluate(detail::terms::apply(
                      code, {operands.begin(), operands.begin() + properties_of(code).arity})));
  }
}

void run_conversions(const term& a) {
  for (std::size_t number = 0; number < detail::dtype_table.size(); ++number) {
    const auto other = dtype(number);
    const std::string name(name_of(other));
    keep_elements("cast-" + name, evaluate(cast(other, a)));
    keep_elements("promoted-" + name, evaluate(a + cast(other, term(index_t{1}))));
  }
}

template <class T>
void run_with_scalars(const vector<T>& a) {
  keep("times_a_tenth", a * 0.1);
  keep("plus_one", a + 1);
  keep("equal_to_a_tenth", a == 0.1);
  if constexpr (!detail::is_std_complex<T>) {
    keep("at_most_a_tenth", a <= 0.1);
    keep("below_a_large_integer", a < 5'000'000'000);
  }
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
  run_operations({detail::materialized(a), detail::materialized(b), detail::materialized(c)});
  run_with_scalars(a);
  run_conversions(detail::materialized(a));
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
