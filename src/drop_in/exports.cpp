// The Fortran and CBLAS names, as a table: each row gives a routine's kinds of parameter.
#include <boost/preprocessor/punctuation/comma_if.hpp>
#include <boost/preprocessor/seq/for_each_i.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>

#include "drop_in/forwarding.hpp"
#include "drop_in/parameters.hpp"

namespace gx::detail::drop_in {

#define GX_PARAMETER(r, language, i, kind) BOOST_PP_COMMA_IF(i) kind::language p##i
#define GX_ARGUMENT(r, language, i, kind) BOOST_PP_COMMA_IF(i) kind::read(p##i)
#define GX_EACH(macro, language, ...) \
  BOOST_PP_SEQ_FOR_EACH_I(macro, language, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))
#define GX_FORTRAN(...) GX_EACH(GX_PARAMETER, fortran, __VA_ARGS__)
#define GX_C(...) GX_EACH(GX_PARAMETER, c, __VA_ARGS__)
#define GX_ARGUMENTS(...) GX_EACH(GX_ARGUMENT, _, __VA_ARGS__)

#define GX_PASSED_ON(r, language, i, kind) BOOST_PP_COMMA_IF(i) p##i
#define GX_AS_GIVEN(...) GX_EACH(GX_PASSED_ON, _, __VA_ARGS__)

// Returns from a routine of level 1 by the system's own, if there is one.
#define GX_FORWARD(Result, symbol, ...)                 \
  if (static constinit system_twin twin(#symbol); twin) \
  return twin.call<Result>(is_short(GX_ARGUMENTS(__VA_ARGS__)), GX_AS_GIVEN(__VA_ARGS__))

// Of level 1, without a result.
#define GX_PLAIN(name, function, ...)                                                              \
  GX_EXPORTED void name##_(GX_FORTRAN(__VA_ARGS__)) {                                              \
    if (suits_level_1(#function, GX_ARGUMENTS(__VA_ARGS__))) {                                     \
      GX_FORWARD(void, name##_, __VA_ARGS__);                                                      \
    }                                                                                              \
    run(#name, interface::fortran, [&] { gx::blas::function(GX_ARGUMENTS(__VA_ARGS__)); });        \
  }                                                                                                \
  GX_EXPORTED void cblas_##name(GX_C(__VA_ARGS__)) {                                               \
    if (suits_level_1(#function, GX_ARGUMENTS(__VA_ARGS__))) {                                     \
      GX_FORWARD(void, cblas_##name, __VA_ARGS__);                                                 \
    }                                                                                              \
    run(#name, interface::column_major_c, [&] { gx::blas::function(GX_ARGUMENTS(__VA_ARGS__)); }); \
  }

// Of levels 2 and 3, where CBLAS takes the order first. Every Fortran BLAS reports bad arguments
// alike, but a CBLAS may not, so those stay with gx. Fortran takes the lengths of its letters last.
#define GX_ORDERED(name, function, ...)                                                       \
  GX_EXPORTED void name##_(GX_FORTRAN(__VA_ARGS__)) {                                         \
    if (static constinit system_twin twin(#name "_");                                         \
        twin && suits_the_system(#function, GX_ARGUMENTS(__VA_ARGS__)))                       \
      return twin.call<void>(false, GX_AS_GIVEN(__VA_ARGS__), 1UL, 1UL, 1UL, 1UL);            \
    run(#name, interface::fortran,                                                            \
        [&] { gx::blas::function(col_major, GX_ARGUMENTS(__VA_ARGS__)); });                   \
  }                                                                                           \
  GX_EXPORTED void cblas_##name(int layout, GX_C(__VA_ARGS__)) {                              \
    const storage_order given = order::read(layout);                                          \
    const auto own = [&] { gx::blas::function(given, GX_ARGUMENTS(__VA_ARGS__)); };           \
    if (static constinit system_twin twin("cblas_" #name);                                    \
        twin && suits_the_system(#function, GX_ARGUMENTS(__VA_ARGS__)) &&                     \
        has_valid_arguments(own))                                                             \
      return twin.call<void>(false, layout, GX_AS_GIVEN(__VA_ARGS__));                        \
    run(#name, given == row_major ? interface::row_major_c : interface::column_major_c, own); \
  }

#define GX_RESULT(name, function, ...) \
  result_of(#name, [&] { return gx::blas::function(GX_ARGUMENTS(__VA_ARGS__)).item(); })

#define GX_RETURNING(Result, name, function, ...)       \
  GX_EXPORTED Result name##_(GX_FORTRAN(__VA_ARGS__)) { \
    GX_FORWARD(Result, name##_, __VA_ARGS__);           \
    return GX_RESULT(name, function, __VA_ARGS__);      \
  }                                                     \
  GX_EXPORTED Result cblas_##name(GX_C(__VA_ARGS__)) {  \
    GX_FORWARD(Result, cblas_##name, __VA_ARGS__);      \
    return GX_RESULT(name, function, __VA_ARGS__);      \
  }

// Fortran returns a complex number as C does a pair, and CBLAS stores it.
#define GX_COMPLEX_DOT(T, name, function, ...)                             \
  static_assert(sizeof(pair_of<T::value_type>) == sizeof(T));              \
  GX_EXPORTED pair_of<T::value_type> name##_(GX_FORTRAN(__VA_ARGS__)) {    \
    GX_FORWARD(pair_of<T::value_type>, name##_, __VA_ARGS__);              \
    const T sum = GX_RESULT(name, function, __VA_ARGS__);                  \
    return {sum.real(), sum.imag()};                                       \
  }                                                                        \
  GX_EXPORTED void cblas_##name##_sub(GX_C(__VA_ARGS__), T* sum) {         \
    if (static constinit system_twin twin("cblas_" #name "_sub"); twin)    \
      return twin.call<void>(is_short(p0), GX_AS_GIVEN(__VA_ARGS__), sum); \
    *sum = GX_RESULT(name, function, __VA_ARGS__);                         \
  }

// Fortran counts from 1, and has 0 for no element.
#define GX_INDEX(name, ...)                                                       \
  GX_EXPORTED int name##_(GX_FORTRAN(__VA_ARGS__)) {                              \
    GX_FORWARD(int, name##_, __VA_ARGS__);                                        \
    return *p0 < 1 || *p2 < 1 ? 0 : 1 + int(GX_RESULT(name, iamax, __VA_ARGS__)); \
  }                                                                               \
  GX_EXPORTED std::size_t cblas_##name(GX_C(__VA_ARGS__)) {                       \
    GX_FORWARD(std::size_t, cblas_##name, __VA_ARGS__);                           \
    return GX_RESULT(name, iamax, __VA_ARGS__);                                   \
  }

template <class T>
struct pair_of {
  T real, imag;
};

template <class Body>
auto result_of(const char* name, Body body) {
  decltype(body()) result{};
  run(name, interface::fortran, [&] { result = body(); });
  return result;
}

// An array with its increment or leading dimension.
#define GX_IN(T) in<T>, integer
#define GX_OUT(T) out<T>, integer

// clang-format off
#define GX_FOR_EVERY_TYPE(t, T)                                                                                    \
  GX_PLAIN(t##axpy, axpy, integer, value<T>, GX_IN(T), GX_OUT(T))                                                  \
  GX_PLAIN(t##scal, scal, integer, value<T>, GX_OUT(T))                                                            \
  GX_PLAIN(t##copy, copy, integer, GX_IN(T), GX_OUT(T))                                                            \
  GX_PLAIN(t##swap, swap, integer, GX_OUT(T), GX_OUT(T))                                                           \
  GX_INDEX(i##t##amax, integer, GX_IN(T))                                                                          \
  GX_ORDERED(t##gemv, gemv, transposes, integer, integer, value<T>, GX_IN(T), GX_IN(T), value<T>, GX_OUT(T))       \
  GX_ORDERED(t##gbmv, gbmv, transposes, integer, integer, integer, integer, value<T>, GX_IN(T), GX_IN(T),          \
             value<T>, GX_OUT(T))                                                                                  \
  GX_ORDERED(t##trmv, trmv, part, transposes, diagonal, integer, GX_IN(T), GX_OUT(T))                              \
  GX_ORDERED(t##trsv, trsv, part, transposes, diagonal, integer, GX_IN(T), GX_OUT(T))                              \
  GX_ORDERED(t##tbmv, tbmv, part, transposes, diagonal, integer, integer, GX_IN(T), GX_OUT(T))                     \
  GX_ORDERED(t##tbsv, tbsv, part, transposes, diagonal, integer, integer, GX_IN(T), GX_OUT(T))                     \
  GX_ORDERED(t##tpmv, tpmv, part, transposes, diagonal, integer, in<T>, GX_OUT(T))                                 \
  GX_ORDERED(t##tpsv, tpsv, part, transposes, diagonal, integer, in<T>, GX_OUT(T))                                 \
  GX_ORDERED(t##gemm, gemm, transposes, transposes, integer, integer, integer, value<T>, GX_IN(T), GX_IN(T),       \
             value<T>, GX_OUT(T))                                                                                  \
  GX_ORDERED(t##symm, symm, side, part, integer, integer, value<T>, GX_IN(T), GX_IN(T), value<T>, GX_OUT(T))       \
  GX_ORDERED(t##syrk, syrk, part, transposes, integer, integer, value<T>, GX_IN(T), value<T>, GX_OUT(T))           \
  GX_ORDERED(t##syr2k, syr2k, part, transposes, integer, integer, value<T>, GX_IN(T), GX_IN(T), value<T>,          \
             GX_OUT(T))                                                                                            \
  GX_ORDERED(t##trmm, trmm, side, part, transposes, diagonal, integer, integer, value<T>, GX_IN(T), GX_OUT(T))     \
  GX_ORDERED(t##trsm, trsm, side, part, transposes, diagonal, integer, integer, value<T>, GX_IN(T), GX_OUT(T))

// The whole, banded and packed routines start with sy, sb and sp for real types, and otherwise with
// he, hb and hp.
#define GX_FOR_MIRRORED(t, T, Real, whole, banded, packed)                                                         \
  GX_ORDERED(t##whole##mv, whole##mv, part, integer, value<T>, GX_IN(T), GX_IN(T), value<T>, GX_OUT(T))            \
  GX_ORDERED(t##banded##mv, banded##mv, part, integer, integer, value<T>, GX_IN(T), GX_IN(T), value<T>, GX_OUT(T)) \
  GX_ORDERED(t##packed##mv, packed##mv, part, integer, value<T>, in<T>, GX_IN(T), value<T>, GX_OUT(T))             \
  GX_ORDERED(t##whole##r, whole##r, part, integer, value<Real>, GX_IN(T), GX_OUT(T))                               \
  GX_ORDERED(t##packed##r, packed##r, part, integer, value<Real>, GX_IN(T), out<T>)                                \
  GX_ORDERED(t##whole##r2, whole##r2, part, integer, value<T>, GX_IN(T), GX_IN(T), GX_OUT(T))                      \
  GX_ORDERED(t##packed##r2, packed##r2, part, integer, value<T>, GX_IN(T), GX_IN(T), out<T>)

#define GX_FOR_REAL(t, T)                                                                                          \
  GX_FOR_EVERY_TYPE(t, T)                                                                                          \
  GX_FOR_MIRRORED(t, T, T, sy, sb, sp)                                                                             \
  GX_RETURNING(T, t##dot, dot, integer, GX_IN(T), GX_IN(T))                                                        \
  GX_RETURNING(T, t##nrm2, nrm2, integer, GX_IN(T))                                                                \
  GX_RETURNING(T, t##asum, asum, integer, GX_IN(T))                                                                \
  GX_PLAIN(t##rot, rot, integer, GX_OUT(T), GX_OUT(T), value<T>, value<T>)                                         \
  GX_PLAIN(t##rotm, rotm, integer, GX_OUT(T), GX_OUT(T), in<T>)                                                    \
  GX_PLAIN(t##rotg, rotg, out<T>, out<T>, out<T>, out<T>)                                                          \
  GX_PLAIN(t##rotmg, rotmg, out<T>, out<T>, out<T>, value<T>, out<T>)                                              \
  GX_ORDERED(t##ger, ger, integer, integer, value<T>, GX_IN(T), GX_IN(T), GX_OUT(T))

#define GX_FOR_COMPLEX(t, T, r, Real)                                                                              \
  GX_FOR_EVERY_TYPE(t, T)                                                                                          \
  GX_FOR_MIRRORED(t, T, Real, he, hb, hp)                                                                          \
  GX_COMPLEX_DOT(T, t##dotu, dotu, integer, GX_IN(T), GX_IN(T))                                                    \
  GX_COMPLEX_DOT(T, t##dotc, dotc, integer, GX_IN(T), GX_IN(T))                                                    \
  GX_RETURNING(Real, r##t##nrm2, nrm2, integer, GX_IN(T))                                                          \
  GX_RETURNING(Real, r##t##asum, asum, integer, GX_IN(T))                                                          \
  GX_PLAIN(t##r##scal, scal, integer, value<Real>, GX_OUT(T))                                                      \
  GX_PLAIN(t##r##rot, rot, integer, GX_OUT(T), GX_OUT(T), value<Real>, value<Real>)                                \
  GX_PLAIN(t##rotg, rotg, out<T>, in<T>, out<Real>, out<T>)                                                        \
  GX_ORDERED(t##geru, geru, integer, integer, value<T>, GX_IN(T), GX_IN(T), GX_OUT(T))                             \
  GX_ORDERED(t##gerc, gerc, integer, integer, value<T>, GX_IN(T), GX_IN(T), GX_OUT(T))                             \
  GX_ORDERED(t##hemm, hemm, side, part, integer, integer, value<T>, GX_IN(T), GX_IN(T), value<T>, GX_OUT(T))       \
  GX_ORDERED(t##herk, herk, part, transposes, integer, integer, value<Real>, GX_IN(T), value<Real>, GX_OUT(T))     \
  GX_ORDERED(t##her2k, her2k, part, transposes, integer, integer, value<T>, GX_IN(T), GX_IN(T), value<Real>,       \
             GX_OUT(T))                                                                                            \
  GX_EXPORTED Real r##cabs1_(const T* z) { return std::abs(z->real()) + std::abs(z->imag()); }                     \
  GX_EXPORTED Real cblas_##r##cabs1(const T* z) { return std::abs(z->real()) + std::abs(z->imag()); }

// NOLINTBEGIN(readability-identifier-naming)
GX_FOR_REAL(s, float)
GX_FOR_REAL(d, double)
GX_FOR_COMPLEX(c, std::complex<float>, s, float)
GX_FOR_COMPLEX(z, std::complex<double>, d, double)
GX_RETURNING(double, dsdot, dsdot, integer, GX_IN(float), GX_IN(float))
GX_RETURNING(float, sdsdot, sdsdot, integer, value<float>, GX_IN(float), GX_IN(float))
// clang-format on

// Whether two letters are the same but for their case. LAPACK expects its BLAS to have this.
GX_EXPORTED int lsame_(const char* a, const char* b) {
  // LAPACK calls this in its inner loops, where std::toupper would show.
  const auto capital = [](char letter) {
    return letter >= 'a' && letter <= 'z' ? letter - ('a' - 'A') : letter;
  };
  return int(capital(*a) == capital(*b));
}
// NOLINTEND(readability-identifier-naming)

}  // namespace gx::detail::drop_in
