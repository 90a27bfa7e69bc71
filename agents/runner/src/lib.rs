//! The two processes that stand beside an agent CLI: its runner and its MCP gateway.

pub mod gateway;
pub mod runner;

/// Runs a process's main future on one thread.
fn block_on(main: impl Future<Output = anyhow::Result<()>>) -> std::process::ExitCode {
    let log = || muster_protocol::secrets::Scrubbed(std::io::stderr());
    // Its own report of a failed write would panic when the log is on a full disk.
    tracing_subscriber::fmt().with_writer(log).log_internal_errors(false).with_max_level(tracing::Level::WARN).init();
    let result = tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
        let result = runtime.block_on(main);
        // A thread that is blocked on stdin would hold up an orderly shutdown for ever.
        runtime.shutdown_background();
        result
    });
    match result.map_err(anyhow::Error::from).flatten() {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error: {error:#}");
            std::process::ExitCode::FAILURE
        }
    }
}
