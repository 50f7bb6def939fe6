//! Keeping what the allocator holds back from adding to the peak of a large run.

/// mimalloc keeps freed memory for some seconds, in huge pages. That makes small runs fast, and would add half to the
/// peak of large ones. So a large process that is near its peak gives back large allocations at once, and the rest at
/// each new high.
#[cfg(target_os = "linux")]
pub fn trim_when_large() {
    use mimalloc::sys::{mi_option_arena_purge_immediate_size, mi_option_arena_purge_min_size};

    const LARGE_BYTES: usize = 250_000_000;
    const AT_ONCE_KIB: std::ffi::c_long = 512;
    const SMALLEST_KIB: std::ffi::c_long = 64;
    let resident_pages = || std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse::<usize>().ok();
    let watch = move || {
        let mut high = LARGE_BYTES / rustix::param::page_size();
        let options =
            [(mi_option_arena_purge_immediate_size, AT_ONCE_KIB), (mi_option_arena_purge_min_size, SMALLEST_KIB)];
        let (usual, mut was_large) = (options.map(|(option, _)| mimalloc::option_get(option)), false);
        while let Some(pages) = resident_pages() {
            was_large |= pages > high;
            for ((option, near_the_peak), usual) in options.into_iter().zip(usual) {
                mimalloc::option_set(option, if was_large && pages > high - high / 8 { near_the_peak } else { usual });
            }
            if pages > high {
                rustix::thread::disable_transparent_huge_pages(true).ok();
                mimalloc::collect(true);
                high = resident_pages().map_or(high, |in_use| high.max(in_use + in_use / 128));
            }
            std::thread::sleep(std::time::Duration::from_millis(if 2 * pages > high { 10 } else { 100 }));
        }
    };
    // Without the thread, the process only takes more memory.
    std::thread::Builder::new().stack_size(1 << 16).spawn(watch).ok();
}
