#pragma once

#include "run.hpp"
#include "workers.hpp"

namespace foveal::cli {

/// Reports each bad file and goes on. False unless every file was done.
bool run_on_files(const RunOptions& options, Workers& workers);

}  // namespace foveal::cli
