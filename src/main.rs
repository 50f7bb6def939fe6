//! The `fitstream` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    fitstream::main(std::env::args_os().collect()).into()
}
