/// Expressions are many small allocations, on which the system's allocator spends a fifth of a large run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    aleak::command_line()
}
