//! A line from a unix socket to a port on loopback, which a test can cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Cable {
    is_cut: Arc<AtomicBool>,
    connections: Arc<Mutex<Vec<(UnixStream, TcpStream)>>>,
}

impl Cable {
    pub fn lay(socket: &Path, port: u16) -> Self {
        let (listener, cable) = (UnixListener::bind(socket).expect("a free socket"), Self::default());
        let served = cable.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|near| drop(served.carry(near, port))));
        cable
    }

    /// From now on every byte is lost, and neither end is told.
    pub fn cut(&self) {
        self.is_cut.store(true, Ordering::SeqCst);
    }

    /// Both ends of the earlier connections then learn that they are dead.
    pub fn mend(&self) {
        let mut connections = self.connections.lock();
        for (near, far) in connections.drain(..) {
            let _ = (near.shutdown(Shutdown::Both), far.shutdown(Shutdown::Both));
        }
        self.is_cut.store(false, Ordering::SeqCst);
    }

    fn carry(&self, near: UnixStream, port: u16) -> std::io::Result<()> {
        let far = TcpStream::connect(("127.0.0.1", port))?;
        far.set_nodelay(true)?;
        self.connections.lock().push((near.try_clone()?, far.try_clone()?));
        self.pour(near.try_clone()?, far.try_clone()?, |far| far.shutdown(Shutdown::Both));
        self.pour(far, near, |near| near.shutdown(Shutdown::Both));
        Ok(())
    }

    fn pour<W: Write + Send + 'static>(
        &self,
        mut from: impl Read + Send + 'static,
        mut to: W,
        close: fn(&W) -> std::io::Result<()>,
    ) {
        let is_cut = self.is_cut.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                if !is_cut.load(Ordering::SeqCst) && to.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
            (!is_cut.load(Ordering::SeqCst)).then(|| close(&to))
        });
    }
}
