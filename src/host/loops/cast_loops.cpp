#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

template <class To>
struct call_cast {
  To operator()(auto value) const { return math::cast<To>(value); }
};

template <class T>
struct call_fetch {
  T operator()(int64 address, int64 distance) const { return math::fetch<T>(address, distance); }
};

}  // namespace

loop fetch_loop(dtype element) {
  return visit_dtype(element, []<class T>(std::type_identity<T>) {
    return loop_of<call_fetch<math_t<T>>, int64, int64>::template choose<false>();
  });
}

loop cast_loop(dtype to, dtype from) {
  return visit_dtype(to, [from]<class To>(std::type_identity<To>) {
    return visit_dtype(from, []<class From>(std::type_identity<From>) {
      constexpr bool is_common = std::is_same_v<To, float> || std::is_same_v<From, float>;
      return loop_of<call_cast<math_t<To>>, math_t<From>>::template choose<is_common>();
    });
  });
}

}  // namespace gx::detail::host
