fn main() -> std::process::ExitCode {
    ctxscope::cli::main()
}
