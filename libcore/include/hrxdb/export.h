// Marks what libhrxdb exports. Everything else in it is hidden.
#pragma once

#define HRXDB_API __attribute__((visibility("default")))
