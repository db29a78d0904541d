// Rows of 8-bit values can be searched as numbers or as packed bits, and a device holds each form in its own
// way. The metric belongs to a search, so a form is loaded when the first one asks for it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "backend/engine.h"

namespace hrxdb::backend {

enum class Form : std::uint8_t { kNumbers, kBits };

constexpr Form form_for(Metric metric) { return metric == Metric::kHamming ? Form::kBits : Form::kNumbers; }

using FormLoader = std::function<std::shared_ptr<Resident>(Source source, Form form, const DeviceOptions&)>;

// A resident whose engines take every metric that the rows allow. It starts loading the form for
// DeviceOptions::expected_metric at once.
std::shared_ptr<Resident> load_in_any_form(Source source, const DeviceOptions& options, FormLoader load);

// The resident that `load` made, or now makes, for one form. It lasts as long as `any_form`.
Resident& resident_in_form(Resident& any_form, Form form, const DeviceOptions& options);

}  // namespace hrxdb::backend
