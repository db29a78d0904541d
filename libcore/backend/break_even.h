// Decides when to build something that speeds up later searches, such as a sketch or a copy of some rows.
//
// The length of a job is often unknown, so we build once the time lost by not having built exceeds the time
// that building takes. This is the ski-rental rule, which costs at most twice as much as the best choice.
#pragma once

namespace hrxdb::backend {

class BreakEven {
 public:
  // Records the time that one search would have saved if we had already built.
  void add(double saving) { missed_ += saving; }

  // Calls add(saving), and returns whether to build now. `future_saving` covers searches known to be coming.
  bool pays(double saving, double cost, double future_saving = 0) {
    add(saving);
    return missed_ + future_saving > cost;
  }

 private:
  double missed_ = 0;
};

}  // namespace hrxdb::backend
