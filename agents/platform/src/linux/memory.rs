//! Keeps a long-lived hub from holding on to memory that it has freed. Only glibc's allocator needs telling.

/// Call it before any thread starts.
pub fn keep_small() {
    // An arena for each thread, and a threshold that grows with the largest block, would each keep their peak for good.
    #[cfg(target_env = "gnu")]
    // SAFETY: the calls only set the allocator's parameters.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 * 1024);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1024 * 1024);
    }
}

pub fn give_back() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it releases only pages that hold no allocation.
    unsafe {
        libc::malloc_trim(0);
    }
}
