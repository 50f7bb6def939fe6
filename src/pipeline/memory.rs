//! How much memory the windows get where no setting says.

use fitstream_core::model::ByteSize;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

pub fn usual_limit(is_live: bool) -> ByteSize {
    let memory = memory_of_the_process();
    // For the program, its threads, its caches, and the records on their way in and out.
    // A bounded run that is wrong about this loses nothing, so it keeps back less.
    let beside = if is_live { (memory / 2).min(400_000_000) } else { (memory / 4).min(300_000_000) };
    let limit = memory - memory / 20 - beside;
    ByteSize(usize::try_from(limit).unwrap_or(usize::MAX))
}

/// The least of what the machine has, and what the process's control group and its own limits allow.
fn memory_of_the_process() -> u64 {
    let of_the_system = System::new().into_iter().flat_map(|mut system| {
        let own = sysinfo::Pid::from_u32(std::process::id());
        system.refresh_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
        let container = system.process(own).and_then(|process| process.cgroup_limits());
        [Some(system.total_memory()), container.map(|limits| limits.total_memory)]
    });
    of_the_system.chain(resource_limits()).flatten().filter(|&bytes| bytes > 0).min().unwrap_or(1 << 60)
}

#[cfg(target_os = "linux")]
fn resource_limits() -> [Option<u64>; 2] {
    use rustix::process::{Resource, getrlimit};
    // Allocators set aside much more address space than they use.
    [getrlimit(Resource::Data).current, getrlimit(Resource::As).current.map(|limit| limit / 2)]
}

#[cfg(not(target_os = "linux"))]
fn resource_limits() -> [Option<u64>; 0] {
    []
}
