//! The `fitstream` command.

mod allocator;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    allocator::trim_when_large();
    fitstream::main()
}
