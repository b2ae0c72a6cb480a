#include "runtime/memory/hold.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include "runtime/capture/capture.hpp"

namespace gx::detail {
namespace {

bool share_a_device(const window& a, const window& b) {
  return a.owner && b.owner && &a.owner->device() == &b.owner->device();
}

}  // namespace

void hold_list::add(const std::shared_ptr<storage>& memory) {
  if (memory) holds_.push_back(memory->take_hold());
}

void hold_list::check(std::string_view holder, std::string_view renew) const {
  for (const std::shared_ptr<const hold>& each : holds_) {
    if (each->loss.empty()) continue;
    throw stale_expression(fmt::format(
        "this {} is stale: a tensor that it uses was reallocated, when {}; call {} again", holder,
        each->loss, renew));
  }
}

bool is_held(const window& elements) noexcept {
  if (!elements.owner) return false;
  const captured_work* const capture = captured_work::in_progress();
  return elements.owner->is_held() ||
         (capture != nullptr && capture->is_from_outside(elements.owner.get()));
}

void replace_storage(window& tensor, const window& replacement) noexcept {
  note_rebinding(tensor);
  if (tensor.owner && tensor.owner != replacement.owner && tensor.owner->is_held()) {
    const auto describe = [&](const window& elements) {
      const bool names_device = elements.owner && !share_a_device(tensor, replacement);
      return fmt::format("{} {}{}", to_string(elements.where.extents), name_of(elements.type),
                         names_device ? " on " + elements.owner->device().name() : "");
    };
    tensor.owner->break_holds(
        fmt::format("its {} was replaced by {}", describe(tensor), describe(replacement)));
  }
  tensor = replacement;
}

bool copy_if_held(const window& tensor, const window& source) noexcept {
  if (!is_held(tensor) || !share_a_device(tensor, source) ||
      tensor.where.extents != source.where.extents)
    return false;
  try {
    assign(tensor, formula_of(source));
    return true;
  } catch (const std::exception&) {
    return false;  // A move may not throw. The holders will, once the storage is replaced.
  }
}

void move_assign(window& tensor, window& source) noexcept {
  if (&tensor == &source) return;
  note_rebinding(source);
  const bool is_copied = copy_if_held(tensor, source);
  if (!is_copied) replace_storage(tensor, source);
  if (is_copied && is_held(source)) return;  // It keeps its place too.
  source = {.type = source.type, .where = {{source.where.extents.rank}}};
}

}  // namespace gx::detail
