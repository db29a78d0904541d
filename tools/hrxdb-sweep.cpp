// hrxdb-sweep: time a grid of workloads and kernel schedules, and keep the winners.
#include "cli/tool.h"
#include "sweep/recall_sweep.h"
#include "sweep/sweep.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-sweep",
                 "Time a grid of workloads and kernel schedules, and print a line of JSON for each point."};
  tool.example("Tune this GPU for your file, so that the other tools use the winners",
               "hrxdb-sweep docs.hrx --device gpu --batch 1,16,256,4096 --save --plot tuning.svg");
  tool.example("Compare the sketches at two widths",
               "hrxdb-sweep --generate 2M --dims 384,1024 --sketch none,8,4 | jq -c 'select(.best)'");
  tool.example("Six schedules of your own",
               "hrxdb-sweep --device gpu --axis threads=128,256 --axis lanes=8,16,32");
  tool.example("Recall against speed, for an index",
               "hrxdb-sweep docs.hrx -q dev.npy --index docs.hrxi --plot recall.svg");
  sweep::Args args{tool};

  return tool.run(argc, argv, [&] {
    if (sweep::sweeps_recall(tool)) return sweep::sweep_recall(tool, args);
    sweep::Sweep sweep{tool, args};
    sweep.run();
  });
}
