// Each case is a mistake that must give an error or gx's warning, with what its first line says.
// check.cmake defines one case's name at a time. With none defined, the file compiles.
#include <gx/gx.hpp>

#include <algorithm>
#include <stack>

// No name of gx's may hide one of these.
bool beside_the_standard_library(std::vector<double>& numbers) {
  using namespace gx;
  using namespace std;
  sort(numbers.begin(), numbers.end());
  return signbit(copysign(1.0, nextafter(numbers[0], 0))) || stack<int>().empty();
}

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
#ifdef EXTRA_SUBSCRIPT  // more subscripts than axes
  x = a(0, 1, gx::all);
#endif
#ifdef BARE_AXIS  // sum(A, gx::axis(0))
  x = sum(a, 0);
#endif
#ifdef MASK_AS_SUBSCRIPT  // extract(mask, x)
  x = x(x > 0);
#endif
#ifdef SQUARE_BRACKETS  // write x(0)
  x[0] = 1;
#endif
#ifdef PERCENT_AS_REMAINDER  // mod(a, b)
  counts = counts % 3;
#endif
#ifdef ASSIGNMENT_TO_A_FORMULA  // in place of auto
  auto y = a * a;
  y = relu(y);
#endif
#ifdef MATRIX_AS_CONDITION  // all_of(A == B)
  if (a == a.t()) a = 0;
#endif
#ifdef CARET_AS_POWER  // pow(a, b)
  x = x ^ 2;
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
#ifdef SPARSE_AND_DENSE  // for a sparse identity
  a - gx::csr_matrix<float>(a);
#endif
#ifdef ORDER_OF_NORM  // vector_norm
  x = x / norm(x, 1);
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
#ifdef EINSUM_TERM  // a letter for each axis
  x = gx::einsum<"ijk,j->i">(a, x);
#endif
#ifdef RFFT_OF_COMPLEX  // takes real numbers
  gx::fft::rfft(gx::fft::fft(x));
#endif
#ifdef WRITE_THROUGH_CONST  // view of const elements
  std::as_const(a).row(0) = 1;
#endif
}
