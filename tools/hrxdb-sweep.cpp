// hrxdb-sweep: time a grid of workloads and kernel schedules, and keep the winners.
#include "cli/tool.h"
#include "sweep/recall_sweep.h"
#include "sweep/sweep.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-sweep",
                 "Benchmark combinations of workloads and kernel settings, to find the fastest."};
  tool.example("Tune this GPU for your file, and save the settings for the other tools",
               "hrxdb-sweep docs.hrx --device gpu --batch 1,16,256,4096 --save --plot tuning.svg");
  tool.example("Compare the --sketch settings at 384 and 1024 dimensions",
               "hrxdb-sweep --generate 2M --dims 384,1024 --sketch none,8,4 | jq -c 'select(.best)'");
  tool.example("Try six combinations of kernel parameters",
               "hrxdb-sweep --device gpu --axis threads=128,256 --axis lanes=8,16,32");
  tool.example("Recall against speed, for an index",
               "hrxdb-sweep docs.hrx -q dev.npy --index docs.hrxi --plot recall.svg");
  sweep::SweepArgs args{tool};

  return tool.run(argc, argv, [&] {
    if (sweep::sweeps_recall(tool)) return sweep::sweep_recall(tool, args);
    sweep::Sweep sweep{tool, args};
    sweep.run();
  });
}
