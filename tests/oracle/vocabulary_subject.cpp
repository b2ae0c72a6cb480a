// Computes the vocabulary for each FOLDER/N.npz that vocabulary.py has written, and saves the
// results as FOLDER/N.results.npz. A call that throws one of gx's errors has no result.
//
// usage: vocabulary_subject FOLDER TYPE...
#include <gx/gx.hpp>

#include <iostream>

namespace {

using namespace gx;

class trial {
 public:
  explicit trial(std::string stem) : stem_(std::move(stem)) {}

  template <class T, int Rank>
  tensor<T, Rank> array(const std::string& name) const {
    return load<tensor<T, Rank>>(stem_ + ".npz", name);
  }
  index_t number(const std::string& name) const { return array<index_t, 0>(name).item(); }
  // In half the trials, a formula in place of memory.
  template <class T, int Rank>
  expr<T, Rank> operand(const std::string& name) const {
    const tensor<T, Rank> values = array<T, Rank>(name);
    if (number("as_formula") == 0) return values;
    return flip(cast<T>(eval(flip(values))));
  }

  const std::string& stem() const { return stem_; }
  void keep(const std::string& name, const auto& result) { results_.emplace_back(name, result); }
  void finish() const { save(stem_ + ".results.npz", results_); }

 private:
  std::string stem_;
  std::vector<named_array> results_;
};

// vocabulary.py has NumPy's spelling for each name.
#define GX_TRY(...)                                                  \
  try {                                                              \
    __VA_ARGS__;                                                     \
  } catch (const gx::error& refusal) {                               \
    if (std::string_view(refusal.what()).find("bug") != npos) throw; \
  }
#define GX_KEEP(name, ...) GX_TRY(out.keep(#name, __VA_ARGS__))

constexpr std::size_t npos = std::string_view::npos;

template <class T>
void assemble(trial& out, const expr<T, 3>& a, const expr<T, 3>& b, axis along, index_t k) {
  const auto m = out.operand<T, 2>("m");
  GX_KEEP(concat, concat(a, b, a, along))
  GX_KEEP(concat_of_range, concat(std::vector(std::size_t(k) * 20 + 1, a), along))
  GX_KEEP(stack, stack(a, b, a, along))
  GX_KEEP(unstack, stack(unstack(a, along), axis(-1)))
  GX_KEEP(moveaxis, moveaxis(a, along.index, 1))
  GX_KEEP(tile, tile(a, {k, 2}))
  GX_KEEP(repeat, repeat(a, k, along))
  GX_KEEP(repeat_by_counts, repeat(a, out.operand<int, 1>("counts"), along))
  GX_KEEP(tril, tril(a, k - 1))
  GX_KEEP(triu, triu(a, k - 1))
  GX_KEEP(kron, kron(m, a))
  GX_KEEP(cross, cross(out.operand<T, 3>("triples"), out.operand<T, 1>("triple")))
  GX_KEEP(tensordot, tensordot(a, b, axes(2, 0), axes(-1, 0)))
  GX_KEEP(vecdot, vecdot(a, b, along))
  GX_KEEP(trace, trace(a))
  GX_KEEP(sum_of_axes, sum(a, axes(0, -1), keepdims))
  GX_KEEP(variance_of_axes, variance(a, axes(along.index, 1)))
  GX_KEEP(diff, diff(a, k, along))
  GX_KEEP(cumprod, cumprod(a, along))
  GX_KEEP(recurrence, recurrence(where(isinf(a), 2, a) / 8, b, along))
  GX_KEEP(sliding_window, sliding_window(a, k, along))
  GX_KEEP(moving_sum, sum(sliding_window(a + b, k, along), axis(-1)))
  for (int mode = 0; mode < 5; ++mode) {
    GX_TRY(out.keep("pad_" + std::to_string(mode),
                    pad(a, {{0, k}, {2 * k, 1}, {1, 0}}, pad_mode(mode), 7)))
  }
  for (int mode = 0; mode < 3; ++mode) {
    GX_TRY(out.keep(
        "convolve_" + std::to_string(mode),
        convolve(out.operand<T, 3>("signal"), out.operand<T, 3>("kernel"), convolve_mode(mode))))
  }
}

template <class T>
void select(trial& out, const expr<T, 3>& a, const expr<T, 3>& b, axis along) {
  const auto places = out.operand<int, 1>("places");
  const auto slices = out.operand<T, 3>("slices");
  GX_KEEP(take, take(a, out.operand<index_t, 2>("table"), along))
  GX_KEEP(take_along_axis, take_along_axis(a, out.operand<std::uint16_t, 3>("picks"), along))
  GX_KEEP(extract, extract(real(a) > 0, b))
  GX_KEEP(extract_slices, extract(any_of(a, axis(2)), b))
  GX_KEEP(nonzero, stack(nonzero(a), axis(0)))
  GX_KEEP(count_nonzero, count_nonzero(a, along))
  GX_KEEP(bincount, bincount(places, out.operand<T, 1>("weights"), a.extent(along.index)))
  GX_KEEP(nansum, nansum(a, along))
  GX_KEEP(nanmean, nanmean(a, along))
  GX_KEEP(isclose, isclose(a, b, 0.25, 1))
  GX_KEEP(cov, cov(out.operand<T, 2>("m")))
  GX_KEEP(corrcoef, corrcoef(out.operand<T, 2>("m")))
  GX_KEEP(vector_norm, vector_norm(a, out.array<double, 0>("order").item(), along))
  tensor<T, 3> target = a;
  GX_TRY(put(target, places, slices, along); out.keep("put", eval(target)))
  if constexpr (!detail::is_std_complex<T>) {
    GX_TRY(scatter_max(target = a, places, slices, along); out.keep("scatter_max", eval(target)))
    GX_TRY(scatter_min(target = a, places, slices, along); out.keep("scatter_min", eval(target)))
  }
}

template <class T>
void order(trial& out, const expr<T, 3>& a, const expr<T, 3>& b, axis along, index_t k) {
  const double fraction = out.array<double, 0>("fraction").item();
  const auto ascending_values = out.operand<T, 1>("ascending");
  GX_TRY(const auto [values, indices] = eval(topk(a, k, along, smallest));
         out.keep("smallest", values); out.keep("smallest_indices", indices))
  GX_KEEP(largest_indices, std::get<1>(eval(topk(a, k, along))))
  GX_KEEP(median, median(a, along))
  GX_KEEP(median_of_all, median(a))
  GX_KEEP(quantile, quantile(a, fraction, axes(0, 2), keepdims))
  GX_KEEP(searchsorted, searchsorted(ascending_values, a))
  GX_KEEP(searchsorted_right, searchsorted(ascending_values, a, right))
  GX_KEEP(isin, isin(a, b(all, range(0, end, 3))))
  GX_KEEP(interp, interp(a, out.operand<double, 1>("known_x"), out.operand<double, 1>("known_y")))
  GX_KEEP(histogram, histogram(a, 7 * k, -3, 4))
  GX_KEEP(nanmin, nanmin(a, along))
  GX_KEEP(nanmax, nanmax(a, along))
  const auto found = unique_all(a);
  out.keep("unique_values", unique_values(a));
  out.keep("unique_indices", found.indices);
  out.keep("unique_inverse", found.inverse_indices);
  out.keep("unique_counts", found.counts);
}

template <class T>
void factorise(trial& out, index_t k) {
  const auto squares = out.operand<T, 4>("squares");
  const auto oblong = out.operand<T, 3>("oblong");
  const auto sides = out.operand<T, 3>("sides");
  const expr<T, 4> positive = eval(squares * adjoint(squares));
  GX_KEEP(solve, solve(squares, sides))
  GX_KEEP(solve_vector, solve(squares, sides(0, all, 0)))
  GX_KEEP(solve_one_matrix, solve(squares(0, 0), sides))
  GX_KEEP(lu_factor, lu_factor(squares(0, 0)).solve(sides(0)))
  GX_KEEP(cholesky_factor, cholesky_factor(positive(0, 0)).solve(sides(0)))
  GX_KEEP(inv, inv(squares))
  GX_KEEP(det, det(squares))
  GX_KEEP(sign, slogdet(squares).sign)
  GX_KEEP(logabsdet, slogdet(squares).logabsdet)
  GX_KEEP(cholesky, cholesky(positive))
  GX_KEEP(eigvalsh, eigvalsh(positive))
  GX_KEEP(eigvals, eigvals(squares))
  GX_TRY(const auto [w, v] = eig(squares);
         out.keep("eig_restored", mul(v, expand_dims(w, axis(-2))) * inv(v)))
  GX_TRY(const auto [q, r] = qr(oblong); out.keep("qr_restored", q * r))
  GX_TRY(const auto [p, l, u] = lu(oblong); out.keep("lu_restored", p * l * u))
  GX_KEEP(svdvals, svdvals(oblong))
  GX_KEEP(pinv, pinv(oblong))
  GX_KEEP(matrix_rank, matrix_rank(concat(oblong, oblong, axis(1))))
  GX_KEEP(matrix_power, matrix_power(squares, 3 * k - 3))
  GX_KEEP(matrix_norm, matrix_norm(oblong, out.array<double, 0>("order").item()))
  GX_KEEP(nuclear_norm, matrix_norm(oblong, norm_kind::nuclear))
}

template <class T>
void transform(trial& out, const expr<T, 3>& a, axis along, index_t k) {
  const auto x = out.operand<T, 3>("signal");
  const auto scaled = fft::scaling(k % 3);
  const index_t points = out.number("points");
  GX_KEEP(fft, fft::fft(x, along, scaled))
  GX_KEEP(ifft, fft::ifft(x, points, along, scaled))
  GX_KEEP(fftn, fft::fftn(x))
  GX_KEEP(ifftn, fft::ifftn(x, {points, k + 1}, axes(2, 0), scaled))
  GX_KEEP(rfft, fft::rfft(real(x), points, along, scaled))
  GX_KEEP(rfftn, fft::rfftn(real(x), axes(along.index, 1)))
  GX_KEEP(ihfft, fft::ihfft(real(x), along, scaled))
  GX_KEEP(irfft, fft::irfft(x, along, scaled))
  GX_KEEP(irfft2, fft::irfft2(x, {k + 2, points}))
  GX_KEEP(irfftn, fft::irfftn(x, axes(2, 1, 0), scaled))
  GX_KEEP(hfft, fft::hfft(x, points, along, scaled))
  GX_KEEP(fftfreq, fft::fftfreq(points, 0.25))
  GX_KEEP(rfftfreq, fft::rfftfreq<float>(points))
  GX_KEEP(fftshift, fft::fftshift(a))
  GX_KEEP(ifftshift, fft::ifftshift(a, along))
}

template <class T>
void contract(trial& out) {
  const auto codes = out.array<std::uint8_t, 1>("subscripts").to_host();
  const std::string text(codes.begin(), codes.end());
  const auto a = out.operand<T, 4>("factor_4");
  const auto b = out.array<T, 3>("factor_3");
  const auto c = out.operand<T, 2>("factor_2");
  GX_KEEP(einsum, einsum<3>(text, a, b, c, c.row(0)))
}

template <class T>
void run(trial& out) {
  const auto a = out.operand<T, 3>("a"), b = out.operand<T, 3>("b");
  const axis along(out.number("axis"));
  const index_t k = out.number("k");
  assemble(out, a, b, along, k);
  select(out, a, b, along);
  transform(out, a, along, k);
  contract<T>(out);
  if constexpr (!detail::is_std_complex<T>) order(out, a, b, along, k);
  if constexpr (sizeof(T) == 8) factorise<T>(out, k);
  // Each reads a file of the other package's, and writes one for it.
  out.keep("safetensors", load<tensor<T, 3>>(out.stem() + ".safetensors", "a"));
  save(out.stem() + ".results.safetensors", {{"k", scalar<std::int8_t>(k)}, {"a", a}});
}

}  // namespace

int main(int argc, char** argv) try {
  for (int i = 2; i < argc; ++i) {
    trial out(std::string(argv[1]) + "/" + std::to_string(i - 2));
    const std::string_view type = argv[i];
    type == "int16"     ? run<std::int16_t>(out)
    : type == "float16" ? run<float16>(out)
    : type == "float64" ? run<double>(out)
                        : run<std::complex<float>>(out);
    out.finish();
  }
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
