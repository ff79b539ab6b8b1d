//! The `ragsplice` command.

fn main() -> std::process::ExitCode {
    ragsplice::run()
}
