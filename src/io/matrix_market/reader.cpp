#include <gx/core/error.hpp>
#include <gx/detail/node.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "io/matrix_market/files.hpp"
#include "io/matrix_market/header.hpp"

namespace gx::detail::matrix_market {
namespace {

// Files are read as one of these three, and converted once they are whole.
template <class Visitor>
auto visit_number_type(const header& described, dtype wanted, Visitor visitor) {
  const dtype stored = described.values == field::complex ? dtype::complex128
                       : described.values == field::real  ? dtype::float64
                                                          : dtype::int64;
  if (!is_assignable(wanted, stored)) {
    throw io_error(fmt::format(
        "its {} elements would lose a part as {}; load them as they are, and write gx::cast<T>(e)",
        is_complex(stored) ? "complex" : "real", name_of(wanted)));
  }
  if (is_complex(stored)) return visitor(std::complex<double>());
  return is_floating(wanted) ? visitor(0.0) : visitor(index_t{});
}

template <class Number>
class entry_reader {
 public:
  entry_reader(text_lines& text, const header& described) : text_(text), header_(described) {}

  // Calls add(row, column, value) for each element, mirror images included.
  template <class Add>
  void read(Add add) {
    const auto add_both = [&](index_t row, index_t column, const Number& value) {
      add(row, column, value);
      if (header_.mirror != symmetry::general && row != column) add(column, row, mirrored(value));
    };
    header_.is_array ? read_array(add_both) : read_coordinates(add_both);
  }

 private:
  template <class Add>
  void read_coordinates(Add add) {
    for (index_t entry = 0; entry < header_.entries; ++entry) {
      if (!text_.find_content()) fail_short(entry, header_.entries);
      const index_t row = index("the row", header_.rows);
      const index_t column = header_.is_vector ? 0 : index("the column", header_.columns);
      add(row, column, value());
    }
    check_end(header_.entries);
  }

  // Column by column: all of it, or the lower triangle.
  template <class Add>
  void read_array(Add add) {
    const index_t all = header_.rows * header_.columns;
    const bool is_whole = header_.mirror == symmetry::general;
    const index_t with_diagonal = is_whole ? all : (all + header_.rows) / 2;
    std::vector<Number> values;
    while (std::ssize(values) < with_diagonal && text_.find_content()) values.push_back(value());
    check_end(with_diagonal);
    const bool has_diagonal = std::ssize(values) == with_diagonal;
    const index_t least = with_diagonal - (header_.mirror == symmetry::skew ? header_.rows : 0);
    if (!has_diagonal && std::ssize(values) != least) fail_short(std::ssize(values), least);
    auto next = values.begin();
    for (index_t column = 0; next != values.end(); ++column) {
      for (index_t row = is_whole ? 0 : column + index_t(!has_diagonal); row < header_.rows; ++row)
        add(row, column, *next++);
    }
  }

  index_t index(std::string_view what, index_t extent) {
    const index_t number = text_.integer(what);
    if (number < 1 || number > extent)
      text_.fail(fmt::format("{} is {}; it must be from 1 to {}", what, number, extent));
    return number - 1;
  }

  Number value() {
    Number found = 1;
    if constexpr (is_std_complex<Number>) {
      found = {text_.real("the real part"), text_.real("the imaginary part")};
    } else if (header_.values != field::pattern) {
      if constexpr (std::is_integral_v<Number>) {
        found = text_.integer("the value");
      } else {
        found = text_.real("the value");
      }
    }
    // As in SciPy, further columns count for nothing, and nor do a pattern's values.
    has_further_columns_ |= text_.skip_line();
    return found;
  }

  Number mirrored(const Number& value) const {
    if constexpr (is_std_complex<Number>) {
      if (header_.mirror == symmetry::hermitian) return std::conj(value);
    }
    if (header_.mirror != symmetry::skew) return value;
    if constexpr (std::is_integral_v<Number>) {
      if (value == std::numeric_limits<Number>::min())
        text_.fail("the value has no negative in 64 bits");
    }
    return -value;
  }

  [[noreturn]] void fail_short(index_t found, index_t promised) const {
    text_.fail(fmt::format("the file ends after {} entries, and its header promises {}{}", found,
                           promised,
                           has_further_columns_ ? "; each entry needs a line of its own" : ""));
  }

  void check_end(index_t promised) {
    if (text_.find_content())
      text_.fail(
          fmt::format("the file goes on after the {} entries that its header promises", promised));
  }

  text_lines& text_;
  const header& header_;
  bool has_further_columns_ = false;
};

template <class Number>
struct entry_list {
  std::vector<index_t> rows, columns;
  std::vector<Number> values;
};

// Memory follows what the file has, and not what it promises.
template <class Number>
entry_list<Number> read_entries(text_lines& text, const header& described, bool keeps_zeros) {
  constexpr std::size_t shortest_line = 4;
  const std::size_t expected =
      std::min(std::size_t(described.entries), text.bytes_left() / shortest_line) *
      (described.mirror == symmetry::general ? 1 : 2);
  entry_list<Number> list;
  list.rows.reserve(expected);
  list.columns.reserve(expected);
  list.values.reserve(expected);
  entry_reader<Number>(text, described).read([&](index_t row, index_t column, const Number& value) {
    if (!keeps_zeros && value == Number{}) return;
    list.rows.push_back(row);
    list.columns.push_back(column);
    list.values.push_back(value);
  });
  return list;
}

template <class T, class Number>
T narrowed(const Number& value) {
  if constexpr (std::is_integral_v<T>) {
    if (index_t(T(value)) != value || (value < 0 && std::is_unsigned_v<T>)) {
      throw io_error(fmt::format("its value {} does not fit {}; load it as a wider type", value,
                                 name_of(dtype_of<T>)));
    }
  }
  return convert_scalar<T>(value);
}

// Calls store(i, element) for each of the values, as `type`.
template <class Number, class Store>
void for_each_converted(const std::vector<Number>& values, dtype type, Store store) {
  visit_dtype(type, [&]<class T>(std::type_identity<T>) {
    if constexpr (is_assignable(dtype_of<T>, dtype_of<Number>)) {
      for (std::size_t i = 0; i < values.size(); ++i) store(i, narrowed<T>(values[i]));
    }
  });
}

// Adds each duplicate to the one before it, so that the last has the sum.
template <class Number>
void accumulate_duplicates(entry_list<Number>& list, const shape& extents) {
  std::vector<std::pair<index_t, std::size_t>> places(list.values.size());
  for (std::size_t i = 0; i < places.size(); ++i)
    places[i] = {list.rows[i] * extents[1] + list.columns[i], i};
  std::sort(places.begin(), places.end());
  for (std::size_t i = 1; i < places.size(); ++i) {
    if (places[i].first != places[i - 1].first) continue;
    Number& sum = list.values[places[i].second];
    const Number& earlier = list.values[places[i - 1].second];
    if constexpr (std::is_integral_v<Number>) {
      if (__builtin_add_overflow(sum, earlier, &sum))
        throw io_error("the sum of its duplicate entries does not fit 64 bits");
    } else {
      sum += earlier;
    }
  }
}

shape extents_for(const header& described, int rank) {
  if (rank == 2) return make_shape("size", std::array{described.rows, described.columns});
  if (rank == 1 && (described.rows == 1 || described.columns == 1))
    return make_shape("size", std::array{described.rows * described.columns});
  throw io_error(fmt::format(
      "it holds a matrix of {} x {}, and the tensor's rank is {}; load it as a gx::matrix<T>",
      described.rows, described.columns, rank));
}

}  // namespace

window read_dense(std::string_view whole, dtype type, int rank) {
  text_lines text(whole);
  const header described = read_header(text);
  const shape extents = extents_for(described, rank);
  return visit_number_type(described, type, [&]<class Number>(Number /*zero*/) {
    entry_list<Number> list = read_entries<Number>(text, described, true);
    if (!described.is_array) accumulate_duplicates(list, {2, {described.rows, described.columns}});
    const window staged = host_zeros(type, extents);
    for_each_converted(list.values, type, [&]<class T>(std::size_t i, const T& element) {
      static_cast<T*>(staged.data())[list.rows[i] * described.columns + list.columns[i]] = element;
    });
    window result = allocate(type, extents, row_major);
    copy_from_host(result, staged.data(), std::size_t(extents.size()));
    return result;
  });
}

sparse_matrix read_sparse(std::string_view whole, const sparse_format& format) {
  text_lines text(whole);
  const header described = read_header(text);
  return visit_number_type(described, format.value_type, [&]<class Number>(Number /*zero*/) {
    const entry_list<Number> list = read_entries<Number>(text, described, !described.is_array);
    const window staged = host_zeros(format.value_type, {1, {std::ssize(list.values)}});
    for_each_converted(list.values, format.value_type,
                       [&]<class T>(std::size_t i, const T& element) {
                         static_cast<T*>(staged.data())[i] = element;
                       });
    try {
      return sparse_matrix::from_triplets(format, described.rows, described.columns, list.rows,
                                          list.columns, {staged.data(), list.values.size()});
    } catch (const argument_error& cause) {
      throw io_error(cause.what());
    }
  });
}

}  // namespace gx::detail::matrix_market
