// Attention, several products at once, and einsum, on a GPU. contractions_peer.py has the rivals.
#include "trial.hpp"

namespace bench {
namespace {

constexpr index_t tokens = 4096;
constexpr float infinity = std::numeric_limits<float>::infinity();

template <class T>
using scores = gx::expr<T, 3>;

// `share` is that of the scores which count.
template <class T = bfloat16>
void attend(const trial& t, index_t head, double share, auto change) {
  constexpr index_t heads = 64;
  const auto operand = [&](int seed) { return data<T>(seed, heads, tokens, head); };
  const scores<T> plain = 1 / std::sqrt(float(head)) * (operand(1) * operand(2).t());
  t.assign(softmax(scores<T>(change(plain)), axis(-1)) * operand(3),
           4 * share * double(heads * tokens * tokens * head));
}

auto apart() { return as_col(gx::arange<index_t>(tokens)) - gx::arange<index_t>(tokens); }

template <class T>
gx::expr<T, 2> distances(const gx::matrix<T>& x, const gx::matrix<T>& y) {
  return as_col(sum(square(x), axis(1))) + sum(square(y), axis(1)) - 2 * (x * y.t());
}

// Every letter has the extent that gives the largest of the three tensors about 2^25 elements.
template <int Left, int Right, int Result>
row contraction(const std::string& subscripts) {
  return {"einsum/" + subscripts, [=](const trial& t) {
            constexpr std::array<index_t, 7> extents{0, 0, 0, 320, 76, 32, 18};
            constexpr index_t n = extents[std::max({Left, Right, Result})];
            const auto operand = [&]<std::size_t... Axis>(int seed, std::index_sequence<Axis...>) {
              return data<double>(seed, (n + 0 * index_t(Axis))...);
            };
            t.assign(gx::einsum<Result>(subscripts, operand(1, std::make_index_sequence<Left>()),
                                        operand(2, std::make_index_sequence<Right>())));
          }};
}

// clang-format off
std::vector<row> heads_of(index_t head) {
  const std::string suffix = "/" + std::to_string(head);
  return {
    {"attention" + suffix, [=](const trial& t) { attend(t, head, 1, std::identity()); }},
    {"causal" + suffix, [=](const trial& t) {
       attend(t, head, 0.5, [](const auto& s) { return where(apart() >= 0, s, -infinity); }); }}};
}

std::vector<row> pairs_with(index_t columns, index_t neighbours) {
  return {
    {"kernel_matrix/" + std::to_string(columns), [=](const trial& t) {
       const gx::matrix<float> x = 0.25F * data(1, 50000, 16);
       t.assign(exp(-distances(x, x)) * gx::eval(data(2, 50000, columns) + 1)); }},
    {"nearest/" + std::to_string(neighbours), [=](const trial& t) {
       const auto all = distances(data<bfloat16>(1, 16384, 128), data<bfloat16>(2, 100000, 128));
       gx::matrix<float> found;
       gx::matrix<index_t> places;
       t.run(found, [&](int) { gx::tie(found, places) = topk(all, neighbours, axis(1), gx::smallest); }); }}};
}

std::vector<row> others() {
  return {
    {"soft_cap", [](const trial& t) { attend(t, 64, 1, [](const auto& s) { return 30 * tanh(s / 30); }); }},
    {"bias", [](const trial& t) { attend(t, 64, 1, [](const auto& s) { return s + data<bfloat16>(4, tokens, tokens); }); }},
    {"window", [](const trial& t) {
       attend(t, 64, 0.21875, [](const auto& s) { return where(apart() >= 0 && apart() < 1024, s, -infinity); }); }},
    {"float", [](const trial& t) { attend<float>(t, 64, 1, std::identity()); }},
    {"one_query", [](const trial& t) {
       const auto cache = [](int seed) { return data<bfloat16>(seed, 32, 16384, 128); };
       t.assign(softmax(0.125F * (data<bfloat16>(1, 32, 1, 128) * cache(2).t()), axis(-1)) * gx::eval(cache(3) + 1)); }},
    {"gated_unit", [](const trial& t) {
       const gx::matrix<bfloat16> x = data<bfloat16>(1, 8192, 1024) / 16;
       t.assign(mul(silu(x * data<bfloat16>(2, 1024, 4096)), x * data<bfloat16>(3, 1024, 4096))); }},
    {"int8_weights", [](const trial& t) {
       const gx::matrix<std::int8_t> w = gx::cast<std::int8_t>(100 * data(2, 8192, 8192));
       t.assign(data<bfloat16>(1, 16, 8192) * mul(gx::cast<bfloat16>(w), data<bfloat16>(3, 8192))); }}};
}

std::vector<row> einsums() {
  std::vector<row> rows;
  const auto add = [&](row (*make)(const std::string&), std::initializer_list<const char*> list) {
    for (const char* subscripts : list) rows.push_back(make(subscripts));
  };
  add(contraction<3, 2, 3>, {"bda,dc->abc", "dca,bd->abc", "acd,db->abc", "adc,bd->abc"});
  add(contraction<3, 3, 2>, {"cad,dcb->ab", "acd,dbc->ab"});
  add(contraction<4, 2, 4>, {"dbea,ec->abcd", "deca,be->abcd", "ebad,ce->abcd", "ebcd,ea->abcd", "aecd,eb->abcd", "abed,ec->abcd"});
  add(contraction<4, 4, 4>, {"aebf,dfce->abcd", "aebf,fdec->abcd", "eafd,fbec->abcd", "abef,efcd->abcd"});
  add(contraction<5, 2, 5>, {"efbad,cf->abcde", "ecbfa,fd->abcde", "efcad,bf->abcde"});
  add(contraction<4, 4, 6>, {"dega,gfbc->abcdef", "degb,gfac->abcdef", "dfgb,geac->abcdef", "efgc,gdab->abcdef", "gdab,efgc->abcdef"});
  return rows;
}
// clang-format on

}  // namespace

void add_contraction_benchmarks(stopwatch seconds) {
  for (const std::vector<row>& rows : {heads_of(64), heads_of(96), heads_of(128), pairs_with(8, 4),
                                       pairs_with(64, 32), others(), einsums()})
    add_rows("contraction/", rows, false, seconds);
}

}  // namespace bench
