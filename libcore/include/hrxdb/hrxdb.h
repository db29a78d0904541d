// The public API of libhrxdb, but for gpu.h.
#pragma once

#include "hrxdb/column.h"
#include "hrxdb/corpus.h"
#include "hrxdb/devices.h"
#include "hrxdb/error.h"
#include "hrxdb/index.h"
#include "hrxdb/results.h"
#include "hrxdb/row_set.h"
#include "hrxdb/rules.h"
#include "hrxdb/searcher.h"
#include "hrxdb/types.h"
