#include <gx/sparse/iteration.hpp>

#include <fmt/format.h>

namespace gx::detail {

void check_solver_arguments(std::string_view name, index_t rows, index_t columns, index_t known,
                            index_t unknown, const sparse::solver_options& options) {
  if (rows != columns || known != rows || unknown != rows) {
    throw shape_error(fmt::format(
        "{}: the matrix is {}x{}, b has {} elements and x has {}; all four must be equal, with the "
        "first guess in x",
        name, rows, columns, known, unknown));
  }
  if (!(options.tolerance >= 0) || options.max_iterations < 0 || options.restart < 1) {
    throw argument_error(
        fmt::format("{}: tolerance is {}, max_iterations {} and restart {}; none may be negative, "
                    "nor the last 0",
                    name, options.tolerance, options.max_iterations, options.restart));
  }
}

}  // namespace gx::detail
