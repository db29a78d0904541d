// Loads modules: optional shared libraries, such as the CUDA back end or the Parquet reader. They are looked
// for only in the folder hrxdb/ next to libhrxdb.
#pragma once

#include <filesystem>
#include <string>

// Marks a module's entry point, whose name starts with hrxdb_.
#define HRXDB_MODULE_ENTRY extern "C" __attribute__((visibility("default")))

namespace hrxdb {

// The running program, with any links resolved.
std::filesystem::path program_path();

bool module_installed(const std::string& name);

struct ModuleSymbol {
  void* address = nullptr;
  std::string problem;  // Why the address is null.
  std::string hint;     // What the user can do about it.
};

// A module stays loaded until the process ends.
ModuleSymbol load_module(const std::string& name, const char* symbol);

}  // namespace hrxdb
