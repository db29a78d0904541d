// Finds the folder of modules relative to the running code, and loads them with dlopen.
#include "base/module.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/auxv.h>

#include <filesystem>

namespace hrxdb {

// Falls back on the auxiliary vector, because /proc may not be mounted.
std::filesystem::path program_path() {
  std::error_code failed;
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", failed);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return failed ? reinterpret_cast<const char*>(::getauxval(AT_EXECFN)) : path;
}

namespace {

// This code is linked either into libhrxdb or statically into a tool, and the relative path differs.
std::filesystem::path find_module_folder() {
  static const char anchor = 0;
  Dl_info ignored_info{};
  link_map* file = nullptr;
  ::dladdr1(&anchor, &ignored_info, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP);
  const bool in_tool = file == nullptr || *file->l_name == '\0';
  std::error_code ignored;
  const std::filesystem::path folder =
      std::filesystem::weakly_canonical(in_tool ? program_path() : file->l_name, ignored).parent_path();
  return (folder / (in_tool ? HRXDB_BIN_TO_LIB : ".") / "hrxdb").lexically_normal();
}

std::filesystem::path module_path(const std::string& name) {
  static const std::filesystem::path folder = find_module_folder();
  return folder / (name + ".so");
}

// What must be installed for the build to produce this module.
std::string build_need(const std::string& name) {
  if (name == "cuda") return "nvcc on the PATH";
  if (name == "hip") return "ROCm's hipcc on the PATH";
  if (name == "hdf5") return "libhdf5-dev";
  if (name == "mpi") return "libopenmpi-dev";
  return "scripts/quickstart, which fetches Arrow";
}

}  // namespace

bool module_installed(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::exists(module_path(name), ignored);
}

ModuleSymbol load_module(const std::string& name, const char* symbol) {
  if (!module_installed(name)) {
    return {.problem = fmt::format("the {} module is not installed", name),
            .hint = fmt::format("add the package hrxdb-{}, or build hrxdb with {}", name, build_need(name))};
  }
  const std::string path = module_path(name);
  void* module = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = module != nullptr ? ::dlsym(module, symbol) : nullptr;
  if (address != nullptr) return {.address = address};
  return {.problem = fmt::format("the {} module does not load: {}", name, ::dlerror()),
          .hint = fmt::format(
              "install the libraries that `ldd {}` cannot find, or build hrxdb on this machine", path)};
}

}  // namespace hrxdb
