// Each case is a mistake that must give an error or gx's warning, with what its first line says.
// check.cmake defines one case's name at a time. With none defined, the file compiles.
#include <gx/gx.hpp>

void mistakes([[maybe_unused]] gx::matrix<float>& a, [[maybe_unused]] gx::vector<float>& x,
              [[maybe_unused]] gx::vector<int>& counts) {
#ifdef VECTOR_TIMES_VECTOR  // dot(x, y), outer(x, y) or mul(x, y)
  x = x * x;
#endif
#ifdef MAX_OF_TWO  // write maximum(a, b)
  a = max(a, 0);
#endif
#ifdef EXTENTS_IN_BRACES  // write matrix<T>(2, 3)
  a = gx::matrix<float>{2, x.size()};
#endif
#ifdef PERCENT_ACROSS_RANKS  // write mul(a, b)
  a = a % x;
#endif
#ifdef PERCENT_ON_INTEGERS  // mod(a, b)
  counts = counts % counts;
#endif
#ifdef REAL_TO_INTEGER  // write gx::cast<T>(e)
  counts = counts / 2;
#endif
#ifdef COMPLEX_TO_REAL  // real(e)
  x = x * std::complex<float>(0, 1);
#endif
#ifdef ORDER_OF_COMPLEX  // does not take bool or complex
  x = abs(relu(x * std::complex<float>(0, 1)));
#endif
#ifdef WRONG_RANK  // the ranks differ
  x = a + 1;
#endif
#ifdef CONSTRUCTION_FROM_WRONG_RANK  // conversion from
  const gx::vector<float> flat = a + 1;
#endif
#ifdef MISSING_SUBSCRIPT  // one subscript for each axis
  x = a(0);
#endif
#ifdef NAMED_VIEW_TO_NAMED_VIEW  // deleted
  auto first = a.row(0), second = a.row(1);
  first = second;
#endif
#ifdef COPY_TO_INTEGERS  // would drop a fraction
  std::vector<int> whole(2);
  x.copy_to(whole);
#endif
#ifdef SPARSE_SOLVE  // no sparse solve
  solve(gx::csr_matrix<float>(a), x);
#endif
#ifdef CHAINED_COMPARISON  // write a < x && x < b
  x = 0 < x < 2;
#endif
#ifdef ROLL_WITHOUT_AXIS  // where NumPy flattens
  a = roll(a, 1);
#endif
#ifdef TAKE_WITHOUT_AXIS  // where NumPy flattens
  a = take(a, counts);
#endif
#ifdef MASK_THAT_WIDENS  // gx::cast<T>(mask)
  a = gx::cast<gx::bfloat16>(a) + -1e9F * (a > 0);
#endif
#ifdef WRITE_THROUGH_CONST  // view of const elements
  std::as_const(a).row(0) = 1;
#endif
}
