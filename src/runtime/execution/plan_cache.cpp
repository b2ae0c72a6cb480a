#include "runtime/execution/plan_cache.hpp"

#include <bit>

namespace gx::detail {

template <class Plan>
std::size_t basic_plan_cache<Plan>::key_hash::operator()(const key& words) const {
  // A word at a time: the standard's hash of the bytes would be a tenth of a warm assignment.
  std::uint64_t hash = 0;
  for (const std::int64_t word : words)
    hash = std::rotl(hash, 23) + std::uint64_t(word) * 0x9e3779b97f4a7c15;
  return hash;
}

template <class Plan>
std::shared_ptr<const Plan> basic_plan_cache<Plan>::find(const key& wanted) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(wanted);
  if (found == entries_.end()) return nullptr;
  by_age_.splice(by_age_.begin(), by_age_, found->second.age);
  return found->second.plan;
}

template <class Plan>
void basic_plan_cache<Plan>::insert(const key& added, std::shared_ptr<const Plan> plan) {
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = entries_.try_emplace(added, entry{});
  place->second.plan = std::move(plan);
  if (!is_new) return;
  place->second.age = by_age_.insert(by_age_.begin(), &place->first);
  words_ += added.size();
  while (entries_.size() > capacity || (words_ > max_words && entries_.size() > 1)) {
    words_ -= by_age_.back()->size();
    entries_.erase(entries_.find(*by_age_.back()));
    by_age_.pop_back();
  }
}

template class basic_plan_cache<executable>;
template class basic_plan_cache<shared_plan>;

}  // namespace gx::detail
