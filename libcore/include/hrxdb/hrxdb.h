// The public API of libhrxdb, except for gpu.h.
#pragma once

#include "hrxdb/arrays.h"
#include "hrxdb/cancel.h"
#include "hrxdb/column.h"
#include "hrxdb/corpus.h"
#include "hrxdb/devices.h"
#include "hrxdb/error.h"
#include "hrxdb/files.h"
#include "hrxdb/index.h"
#include "hrxdb/ingest.h"
#include "hrxdb/jobs.h"
#include "hrxdb/results.h"
#include "hrxdb/row_set.h"
#include "hrxdb/rules.h"
#include "hrxdb/searcher.h"
#include "hrxdb/types.h"
