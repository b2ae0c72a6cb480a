// A tensor keeps its place in whatever will read or write it again: a captured step, a prepared
// plan or a live formula.
#pragma once

#include <gx/detail/window.hpp>

#include <string>
#include <vector>

namespace gx::detail {

// What the holders of one storage share.
struct hold {
  std::string loss;  // how the tensor gave the storage up; empty while it has not
};

class hold_list {
 public:
  void add(const std::shared_ptr<storage>& memory);
  // Throws stale_expression if a tensor has been given other storage. The message names the
  // `holder`, and the function that would `renew` it.
  void check(std::string_view holder, std::string_view renew) const;

 private:
  std::vector<std::shared_ptr<const hold>> holds_;
};

}  // namespace gx::detail
