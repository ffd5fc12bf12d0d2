fn main() -> std::process::ExitCode {
    fractald::main()
}
