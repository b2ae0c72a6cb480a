// gx-info: what gx would run on here, and why.
#include <gx/detail/diagnostics.hpp>

#include <iostream>

int main(int argc, char** argv) try {
  const std::string option = argc > 1 ? argv[1] : "";
  if (argc == 1 || (argc == 2 && option == "--bench")) {
    const auto [text, has_device] = gx::detail::describe_system();
    std::cout << text;
    if (!has_device) return 1;
    if (argc == 2) gx::detail::report_speed(std::cout << '\n');
  } else if (argc == 2 && option == "--clear-cache") {
    const std::size_t removed = gx::detail::clear_disk_cache();
    std::cout << "removed " << removed << " entries\n";
  } else {
    const bool asked = option == "--help" || option == "-h";
    (asked ? std::cout : std::cerr)
        << "usage: gx-info                 the device, the driver, NVRTC and the cache\n"
           "       gx-info --bench         the same, and the speed of a few formulas\n"
           "       gx-info --clear-cache   remove the compiled kernels and the outcomes of "
           "tuning\n";
    return asked ? 0 : 2;
  }
} catch (const std::exception& failure) {
  std::cerr << "gx-info: " << failure.what() << '\n';
  return 1;
}
