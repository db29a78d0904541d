// The groups of options that fill in the library's JobOptions, QueryInput and OutputOptions.
#pragma once

#include <cstdint>
#include <string>

#include "cli/tool.h"
#include "hrxdb/files.h"
#include "hrxdb/jobs.h"

namespace hrxdb::cli {

void declare_queries(Tool& tool, QueryInput& queries, JobOptions& options);
// Declares the help sections "Search" and "Filters".
void declare_rules(Tool& tool, JobOptions& options, bool takes_documents);
// Declares only "Filters". Without `exclude_query_id`, that option is left out.
void declare_filters(Tool& tool, RowFilter& filter, bool* exclude_query_id = nullptr);
// Declares the help section "Hard negatives".
void declare_negatives(Tool& tool, JobOptions& options);
// Declares --index and its related options. The caller opens the index. A tuned recall is printed on stderr.
void declare_index(Tool& tool, std::string& index_path, JobOptions& options);
void declare_output(Tool& tool, OutputOptions& output);
void declare_output_header(Tool& tool, OutputOptions& output);

// Adds the files that the filter names.
void list_files(const RowFilter& filter, JobFiles& files);

// Formats a member of Effort as JSON: a number, or "all".
std::string spell_effort(std::uint64_t count);

}  // namespace hrxdb::cli
