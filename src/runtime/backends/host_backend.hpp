// The CPU as a backend. Its work is done when a call returns, so its one stream needs no ordering.
#pragma once

#include <list>

#include "runtime/backends/backend.hpp"

namespace gx::detail {

class host_backend : public backend {
 public:
  using backend::backend;

  std::string name() const override { return "host"; }
  const cost::machine& machine() const override { return cost::host_machine(); }
  std::unique_ptr<executable> prepare(fusion::plan source,
                                      const ops::algorithm_choice& choice) override;
  index_faults& faults() override { return faults_; }

  stream_pointer open_stream(void* /*handle*/) override { return stream_; }
  void order(stream& /*later*/, stream& /*earlier*/) override {}
  void synchronize(stream& /*queue*/) override {}
  void* allocate(std::size_t bytes, stream& queue) override;
  void release(void* memory, std::span<const stream_pointer> users) noexcept override;
  void release_now(void* memory, stream& /*queue*/) noexcept override { release(memory, {}); }
  bool can_reach(const void* pointer) override;
  void copy(void* to, const void* from, std::size_t bytes, stream& queue) override;
  void upload(void* to, const void* from, std::size_t bytes, stream& queue) override {
    copy(to, from, bytes, queue);
  }
  stream_work make_graph(stream_work work) override { return work; }

 private:
  std::list<std::vector<std::byte>> fault_pages_;
  index_faults faults_{
      [this](std::size_t bytes) { return fault_pages_.emplace_back(bytes).data(); }};
  stream_pointer stream_ = std::make_shared<stream>();
};

}  // namespace gx::detail
