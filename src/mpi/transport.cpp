// Exchanges as MPI's point-to-point messages. A message's tag stands for all the work before it, so
// ranks that have gone different ways never take each other's data. A rank that has waited for a
// while asks its peers whether they have come the same way, and they answer by ending the job if
// not.
#include "core/transport.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <boost/container_hash/hash.hpp>
#include <chrono>
#include <map>
#include <set>
#include <vector>

#include "core/process/environment.hpp"

namespace gx::detail {
namespace {

struct progress {
  std::uint64_t exchanges = 0;
  std::size_t work = 0;  // a hash of all that has been noted

  bool operator==(const progress&) const = default;
};

class mpi_transport;

std::vector<mpi_transport*>& all_transports() {
  static auto& all = immortal<std::vector<mpi_transport*>>();
  return all;
}

bool is_complete(MPI_Request& request) {
  int flag = 0;
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  return flag != 0;
}

class mpi_transport final : public transport {
 public:
  mpi_transport(MPI_Comm given, double timeout_seconds) : timeout_seconds_(timeout_seconds) {
    for (MPI_Comm* own : {&data_, &questions_}) {
      MPI_Comm_dup(given, own);
      MPI_Comm_set_errhandler(*own, MPI_ERRORS_ARE_FATAL);
    }
    MPI_Comm_rank(data_, &rank);
    MPI_Comm_size(data_, &ranks);
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(data_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank_on_node);
    MPI_Comm_size(node, &ranks_on_node);
    MPI_Comm_free(&node);
    int* highest_tag = nullptr;
    int is_set = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&highest_tag), &is_set);
    tags_ = std::size_t(*highest_tag);
  }

  void note_work(std::uint64_t fingerprint) override {
    boost::hash_combine(now_.work, fingerprint);
  }

  void post(std::span<const host_message> sends, std::span<const host_message> receives) override {
    if (has_ended_) end_job("a split tensor was used after MPI_Finalize");
    note_work(++now_.exchanges);
    history_[now_.exchanges % history_.size()] = now_.work;
    const auto start = [&](const host_message& whole, auto routine) {
      constexpr std::size_t max_bytes = 1 << 30;  // MPI counts in int
      for (std::size_t done = 0; done < whole.bytes; done += max_bytes) {
        routine(static_cast<std::byte*>(whole.memory) + done,
                int(std::min(max_bytes, whole.bytes - done)), MPI_BYTE, whole.peer,
                int(now_.work % tags_), data_, &requests_.emplace_back());
        peers_.push_back(whole.peer);
      }
    };
    for (const host_message& each : receives) start(each, MPI_Irecv);
    for (const host_message& each : sends) start(each, MPI_Isend);
    // A rank that never has to wait would otherwise collect questions without end.
    constexpr std::uint64_t period = 256;
    if (now_.exchanges % period == 0) answer_questions();
  }

  void wait() override {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    std::chrono::duration<double> next_question = 200ms;
    for (std::size_t done = 0; done < requests_.size();) {
      if (is_complete(requests_[done])) {
        ++done;
        continue;
      }
      const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
      if (waited > 1ms) idle();
      if (waited < next_question) continue;
      next_question = waited + 1s;
      std::set<int> late;
      for (std::size_t i = done; i < requests_.size(); ++i) {
        if (!is_complete(requests_[i])) late.insert(peers_[i]);
      }
      if (timeout_seconds_ > 0 && waited.count() > timeout_seconds_ && !late.empty()) {
        end_job(
            fmt::format("rank {} has not come to exchange {} in {} seconds; if that is no fault, "
                        "raise GX_MPI_TIMEOUT",
                        fmt::join(late, " and "), now_.exchanges, timeout_seconds_));
      }
      for (const int peer : late) ask(peer);
    }
    requests_.clear();
    peers_.clear();
  }

  [[noreturn]] void end_job(const std::string& cause) override {
    log_line(fmt::format("rank {} of {}: {}", rank, ranks, cause));
    if (!has_ended_) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    _exit(EXIT_FAILURE);
  }

  // As MPI ends. No question is then left unread, and ranks that differed unnoticed say so.
  static void end_all() {
    for (mpi_transport* each : all_transports()) each->is_ending_ = true;
    for (mpi_transport* each : all_transports()) {
      for (auto& [peer, question] : each->asked_) {
        while (!is_complete(question.request)) idle();
      }
      std::vector<progress> all(each->ranks);
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Iallgather(&each->now_, sizeof(progress), MPI_BYTE, all.data(), sizeof(progress),
                     MPI_BYTE, each->questions_, &request);
      while (!is_complete(request)) idle();
      if (all[0] != each->now_) each->refuse_difference(0, "the end");
      each->has_ended_ = true;
    }
  }

 private:
  struct question {
    progress asker;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static void idle() {
    for (mpi_transport* each : all_transports()) each->answer_questions();
    sched_yield();
  }

  void ask(int peer) {
    question& latest = asked_[peer];
    if (!is_complete(latest.request)) return;
    latest.asker = {now_.exchanges, history_[now_.exchanges % history_.size()]};
    MPI_Issend(&latest.asker, sizeof(progress), MPI_BYTE, peer, 0, questions_, &latest.request);
  }

  void answer_questions() {
    int has_one = 0;
    MPI_Status status;
    while (MPI_Iprobe(MPI_ANY_SOURCE, 0, questions_, &has_one, &status), has_one != 0) {
      const int peer = status.MPI_SOURCE;
      progress asker;
      MPI_Recv(&asker, sizeof asker, MPI_BYTE, peer, 0, questions_, MPI_STATUS_IGNORE);
      if (asker.exchanges > now_.exchanges && is_ending_) {
        end_job(
            fmt::format("its program has ended after {} exchanges, while rank {} waits for it "
                        "in another; every rank must run the same statements",
                        now_.exchanges, peer));
      }
      // One that is ahead asks again.
      if (asker.exchanges <= now_.exchanges && now_.exchanges - asker.exchanges < history_.size() &&
          history_[asker.exchanges % history_.size()] != asker.work)
        refuse_difference(peer, fmt::format("exchange {}", asker.exchanges));
    }
  }

  [[noreturn]] void refuse_difference(int peer, const std::string& when) {
    end_job(
        fmt::format("it and rank {} have run different statements before {}; every rank must "
                    "run the same ones, with the same shapes",
                    peer, when));
  }

  MPI_Comm data_ = MPI_COMM_NULL, questions_ = MPI_COMM_NULL;
  double timeout_seconds_;
  std::size_t tags_ = 0;
  progress now_;
  std::array<std::size_t, 4096> history_{};  // of the work before the latest exchanges
  std::vector<MPI_Request> requests_;
  std::vector<int> peers_;
  std::map<int, question> asked_;
  bool is_ending_ = false, has_ended_ = false;
};

bool has_mpi(int (*query)(int*)) {
  int flag = 0;
  query(&flag);
  return flag != 0;
}

void start_mpi() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  static const pid_t starter = getpid();  // A forked child is no rank.
  std::atexit([] {
    if (getpid() == starter && !has_mpi(MPI_Finalized)) MPI_Finalize();
  });
}

// The key under which a communicator keeps its transport.
int transport_key() {
  int key = 0, last_words = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
  // MPI_Finalize deletes the attributes of MPI_COMM_SELF before it does anything else.
  MPI_Comm_create_keyval(
      MPI_COMM_NULL_COPY_FN,
      [](MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
        mpi_transport::end_all();
        return MPI_SUCCESS;
      },
      &last_words, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, last_words, nullptr);
  return key;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] transport* gx_open_transport(
    const transport_request& request) {
  if (request.communicator == nullptr && !has_mpi(MPI_Initialized)) start_mpi();
  if (!has_mpi(MPI_Initialized) || has_mpi(MPI_Finalized)) return nullptr;
  static const int key = transport_key();
  MPI_Comm given =
      request.communicator != nullptr ? MPI_Comm_f2c(*request.communicator) : MPI_COMM_WORLD;
  mpi_transport* found = nullptr;
  int is_known = 0;
  MPI_Comm_get_attr(given, key, static_cast<void*>(&found), &is_known);
  if (is_known != 0) return found;
  found = all_transports().emplace_back(new mpi_transport(given, request.timeout_seconds));
  MPI_Comm_set_attr(given, key, found);
  return found;
}

}  // namespace gx::detail
