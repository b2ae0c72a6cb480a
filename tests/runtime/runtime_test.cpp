// Contexts, streams, counters and caches.
#include <dlfcn.h>

#include <fstream>
#include <set>
#include <thread>

#include "jit/compiler.hpp"
#include "jit/disk_cache.hpp"
#include "runtime/backends/backend.hpp"
#include "support/support.hpp"

namespace gx::testing {
namespace {

// A stream of the caller's, made with the driver that gx has loaded.
class callers_stream {
 public:
  callers_stream() {
    synchronize();  // makes the primary context current on this thread
    driver<int (*)(void**, unsigned)>("cuStreamCreate")(&handle_, /*non-blocking*/ 1);
  }
  ~callers_stream() { driver<int (*)(void*)>("cuStreamDestroy_v2")(handle_); }
  callers_stream(const callers_stream&) = delete;
  callers_stream& operator=(const callers_stream&) = delete;

  gx::context context() const { return context::gpu(0, handle_); }

  // Captures what `work` adds to the stream, and runs it so many times.
  template <class Work>
  void capture_and_run(Work work, int times) const {
    void* graph = nullptr;
    void* instance = nullptr;
    expect_success(driver<int (*)(void*, int)>("cuStreamBeginCapture_v2")(handle_, /*global*/ 0));
    work();
    expect_success(driver<int (*)(void*, void**)>("cuStreamEndCapture")(handle_, &graph));
    expect_success(driver<int (*)(void**, void*, std::uint64_t)>("cuGraphInstantiateWithFlags")(
        &instance, graph, 0));
    for (int i = 0; i < times; ++i)
      expect_success(driver<int (*)(void*, void*)>("cuGraphLaunch")(instance, handle_));
  }

 private:
  static void expect_success(int status) { EXPECT_EQ(status, 0); }

  template <class Function>
  static Function driver(const char* name) {
    return reinterpret_cast<Function>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name));
  }

  void* handle_ = nullptr;
};

TEST(Context, ScopesNestAndBelongToTheirThread) {
  const std::string outer = current_context().name();
  {
    const context_scope scope(context::host());
    EXPECT_EQ(current_context().name(), "host");
    EXPECT_FALSE(current_context().is_gpu());
    current_context().set_precision(precision::tf32);
    std::thread([] { EXPECT_EQ(current_context().precision(), precision::full); }).join();
  }
  EXPECT_EQ(current_context().name(), outer);
}

TEST(Context, AMissingGpuIsADeviceError) {
  EXPECT_TRUE(throws<device_error>([] { context::gpu(4096); }));
}

TEST(Context, AGpuNewerThanTheCompilerRunsOlderKernels) {
  const auto target_for = [](int capability) {
    return detail::cost::machine_of({"new", capability, 100, 99 << 10}, {}, std::array{75, 89, 90})
        .compile_target();
  };
  EXPECT_EQ(target_for(89), "sm_89");
  EXPECT_EQ(target_for(120), "compute_90");
}

TEST(Context, TensorsCrossDevicesOnlyWhenTold) {
  const context other = has_real_gpu() ? context::host() : unfused_context();
  matrix<float> here(2, 3, std::vector<float>{1, 2, 3, 4, 5, 6}, col_major);
  const matrix<float> there = here.to(other);
  EXPECT_EQ(there.stride(0), 1);
  EXPECT_TRUE(throws<argument_error>([&] { eval(here + there); }, {".to("}));
  EXPECT_TRUE(throws<argument_error>([&] { here = there + 1; }, {".to("}));
  const matrix<float> doubled = there + there;  // stays there
  EXPECT_TRUE(holds(doubled - there, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(holds(here.col(1) + doubled.col(2).to(current_context()), {8, 17}));
}

TEST(Context, AnAllocationLargerThanTheDeviceIsRefusedAndTheNextWorks) {
  EXPECT_TRUE(
      throws<out_of_memory>([] { vector<float>(index_t{1} << 46); }, {"281474976710656 bytes"}));
  EXPECT_TRUE(holds(vector<float>(1) + 1, {1}));
}

TEST(Stats, CountLaunchesWaitsAndBytes) {
  const vector<double> x(1000);
  reset_stats();
  const std::int64_t before = stats().bytes_in_use;
  {
    const vector<double> y = x + 1;
    EXPECT_EQ(stats().bytes_in_use, before + 8000);
    EXPECT_EQ(stats().syncs, 0);
    EXPECT_EQ(y(5).item(), 1);
  }
  EXPECT_EQ(stats().launches, 1);
  EXPECT_EQ(stats().syncs, has_real_gpu() ? 1 : 0);
  EXPECT_EQ(stats().bytes_in_use, before);
  EXPECT_EQ(stats().peak_bytes, before + 8000);
}

TEST(Stats, ASweepOfSizesAndScalarsCompilesAHandful) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  const matrix<float> a = ones<float>({2000, 64}), b = ones<float>({64, 256});
  matrix<float> d;
  reset_stats();
  for (index_t m = 1; m <= 2000; ++m) d = double(m) * a.block(0, 0, m, 64) * b;
  EXPECT_LE(stats().compiles + stats().disk_cache_hits, 5);
  EXPECT_TRUE(is_filled_with(d, 2000 * 64));
}

TEST(Stats, AttentionOverAGrowingCacheNeedsFewKernels) {
  const context_scope scope(context::host());
  const tensor<float, 3> keys(12, 1024, 64), values(12, 1024, 64), query(12, 1, 64);
  std::set<std::string> kernels;
  for (index_t length = 1; length <= 1024; length += 1 + length / 64) {
    const auto scores = query * keys(all, range(0, length), all).t();
    const std::string source =
        explain(softmax(scores, axis(2)) * values(all, range(0, length), all), target("sm_90"))
            .source();
    for (std::size_t at = 0; (at = source.find("\nGX_KERNEL(", at + 1)) != std::string::npos;)
      kernels.insert(source.substr(at, source.find(',', at) - at));
  }
  EXPECT_GE(kernels.size(), 3U);
  EXPECT_LE(kernels.size(), 10U);
}

TEST(Streams, UsesOfOneTensorAreOrdered) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  const matrix<float> ones_matrix = ones<float>({2048, 2048});
  matrix<float> shared(2048, 2048), seen(2048, 2048);
  for (int round = 1; round <= 3; ++round) {
    const callers_stream writer, reader;
    {
      const context_scope scope(writer.context());
      shared = round * ones_matrix * ones_matrix;
    }
    {
      const context_scope scope(reader.context());
      seen = shared * ones_matrix;
    }
    // The memory may be handed out again only after the reader is done.
    shared = matrix<float>();
    shared = matrix<float>(2048, 2048);
    EXPECT_TRUE(is_filled_with(seen, 2048.0 * 2048 * round));
  }
}

TEST(Streams, AssignmentsWorkInTheCallersOwnCapture) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  const callers_stream own;
  const context_scope scope(own.context());
  matrix<float> a = ones<float>({64, 64});
  vector<float> counts(2);
  const auto step = [&] {
    a = a * ones<float>({64, 64}) / 32;  // with temporaries
    scatter_add(counts, eval(ones<int>({5})), ones<float>({5}),
                axis(0));  // with tensors of its own
  };
  step();
  own.capture_and_run(step, 3);
  EXPECT_TRUE(is_filled_with(a, 16));
  EXPECT_TRUE(holds(counts, {0, 20}));
}

TEST(Streams, ThreadsShareAConstantAndKeepTheirOwnResults) {
  const matrix<float> constant = ones<float>({256, 256});
  const context device = current_context();
  const bool on_gpu = has_real_gpu();
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int t = 0; t < 8; ++t) {
    threads.emplace_back([&, t] {
      std::optional<callers_stream> own;
      const context_scope scope(on_gpu ? own.emplace().context() : device);
      matrix<float> a(256, 256);
      for (int round = 0; round < 10; ++round) {
        a.fill(float(t));
        EXPECT_TRUE(is_filled_with(a * constant, 256 * t));
      }
    });
  }
}

TEST(PlanCache, DropsThePlanUsedLongestAgo) {
  detail::plan_cache cache;
  const std::shared_ptr<const detail::executable> plan =
      detail::make_host_backend({})->prepare({}, {});
  for (std::int64_t i = 0; i <= std::int64_t{detail::plan_cache::capacity}; ++i) {
    cache.insert({i}, plan);
    EXPECT_EQ(cache.find({0}), plan);
  }
  EXPECT_EQ(cache.find({1}), nullptr);
  EXPECT_EQ(cache.find({2}), plan);
}

TEST(PlanCache, HoldsFewHugePlans) {
  detail::plan_cache cache;
  const std::shared_ptr<const detail::executable> plan =
      detail::make_host_backend({})->prepare({}, {});
  const auto key = [](std::int64_t number) {
    return detail::plan_cache::key(detail::plan_cache::max_words / 2, number);
  };
  for (const int number : {1, 2, 3}) cache.insert(key(number), plan);
  EXPECT_EQ(cache.find(key(1)), nullptr);
  EXPECT_EQ(cache.find(key(2)), plan);
}

TEST(DiskCache, DropsTheEntriesUsedLongestAgoAndNoOtherFile) {
  const std::filesystem::path folder = scratch_folder();
  std::ofstream(folder / "notes") << std::string(50'000, 'x');
  const detail::jit::disk_cache cache(folder, 20'000);
  const std::string value(2000, 'v');
  for (int number = 0; number < 30; ++number) {
    for (const auto& item : cache.entries())
      last_write_time(item.path, item.last_use - std::chrono::minutes(1));
    cache.insert(std::to_string(number), value);
    EXPECT_EQ(cache.find("0"), value);
  }
  EXPECT_EQ(cache.entries().size(), 9U);
  EXPECT_EQ(cache.find("21"), std::nullopt);
  EXPECT_EQ(cache.find("22"), value);
  EXPECT_TRUE(exists(folder / "notes"));
}

TEST(DiskCache, ADamagedEntryIsAMissAndIsReplaced) {
  const std::filesystem::path folder = scratch_folder() / "new";
  const detail::jit::disk_cache cache(folder);
  const std::string value("binary\0image", 12);
  cache.insert("key", value);
  EXPECT_EQ(cache.find("key"), value);
  EXPECT_EQ(cache.find("other key"), std::nullopt);

  const std::filesystem::path file = *std::filesystem::directory_iterator(folder);
  for (std::uintmax_t place = 0; place < std::filesystem::file_size(file); ++place) {
    std::fstream(file, std::ios::in | std::ios::out).seekp(std::streamoff(place)).put('#');
    EXPECT_EQ(cache.find("key"), std::nullopt) << place;
    cache.insert("key", value);
    std::filesystem::resize_file(file, place);
    EXPECT_EQ(cache.find("key"), std::nullopt) << place;
    cache.insert("key", value);
  }
  EXPECT_EQ(cache.find("key"), value);
}

TEST(DiskCache, AFolderThatCannotBeMadeOnlyMisses) {
  const std::filesystem::path file = scratch_folder() / "file";
  std::ofstream(file).put('x');
  const detail::jit::disk_cache cache(file / "cache");
  cache.insert("key", "value");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST(DiskCache, TheKeyCoversTheSourceTheArchitectureAndTheCompiler) {
  if (!has_nvrtc()) GTEST_SKIP() << "needs NVRTC";
  using detail::jit::cache_key;
  const std::string key = cache_key({"name", "source", "sm_80"});
  EXPECT_NE(key, cache_key({"name", "other", "sm_80"}));
  EXPECT_NE(key, cache_key({"name", "source", "sm_86"}));
  EXPECT_NE(key.find(detail::jit::compiler_version()), std::string::npos);

  const plan_report report = explain(arange<float>(9) + 1, target("sm_80"));
  report.compile();
  reset_stats();
  report.compile();
  EXPECT_EQ(stats().compiles, 0);
  EXPECT_EQ(stats().disk_cache_hits, 1);
}

}  // namespace
}  // namespace gx::testing
