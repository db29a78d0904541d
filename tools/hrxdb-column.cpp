// hrxdb-column: operations on plain arrays of numbers.
#include "cli/tool.h"
#include "column/args.h"
#include "column/operations.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-column", "Apply an operation to a plain array of numbers."};
  tool.example("How often each label occurs", "hrxdb-column sort labels.npy | hrxdb-column run-length");
  tool.example("The positions of the years from 2020 on",
               "hrxdb-column compact years.npy --ge 2020 --positions");
  tool.example("The nearest member of each cluster", "hrxdb-column argmin distances.npy --by labels.npy");
  tool.example("Look up the row number of each id in wanted.txt",
               "hrxdb-column join wanted.txt --right ids.txt");
  tool.example("The 100 best columns of each row, and their scores, as two matrices",
               "hrxdb-column topk scores.npy -k 100 -o best.npy --scores-out s.npy");
  column::Args args{tool};
  return tool.run(argc, argv, [&] { column::run_operation(tool, args); });
}
