//! What Muster asks of the operating system. All that only Linux has lies in `linux`.

pub mod atomic_file;
pub mod disk;
mod linux;
pub mod placed_file;

pub use linux::{descriptors, memory, process, sandbox};

/// Runs `work` on a thread of its own. tokio's pool for blocking work would hold up the program's exit until it ended.
pub async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> anyhow::Result<T> {
    let (done, result) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().name("job".into()).spawn(move || done.send(work()).is_ok())?;
    result.await.map_err(|_| anyhow::anyhow!("Muster met a fault of its own. The hub's log has the details."))
}
