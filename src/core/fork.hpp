// Data loaders fork while other threads work, so shared state must reach the child whole.
#pragma once

#include <mutex>

namespace foveal {

/// A mutex that fork() takes first, so that no child inherits it locked. It lives for good.
/// Code that holds one must not take another.
std::mutex& new_fork_safe_mutex();

/// How many forks lie between this process and the one that loaded the library.
int fork_count();

}  // namespace foveal
