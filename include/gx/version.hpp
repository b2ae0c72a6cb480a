// The version of these headers. The build reads it from here.
#pragma once

#define GX_VERSION_MAJOR 0
#define GX_VERSION_MINOR 1
#define GX_VERSION_PATCH 0

#if __cplusplus < 202002L
#error "gx needs C++20: compile with -std=c++20"
#endif
