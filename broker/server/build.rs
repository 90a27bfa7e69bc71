//! Compresses an installed nats-server for the hub to embed. It downloads nothing.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use flate2::write::GzEncoder;
use flate2::{Compression, Crc};

const VARIABLE: &str = "MUSTER_NATS_SERVER";
const MISSING: &str = "nats-server 2.9.10 or later is needed to build the hub. Run `ops/tools nats-server`, or \
    install it (`sudo apt install nats-server`, `sudo pacman -S nats-server`, `brew install nats-server`), or set \
    MUSTER_NATS_SERVER to its path.";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Err(message) = embed() {
        println!("cargo::error={message}");
    }
}

fn embed() -> Result<(), String> {
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    let source = find().ok_or(MISSING)?;
    println!("cargo::rerun-if-changed={}", source.display());
    compress(&source).map_err(|error| format!("Cannot embed {}: {error}. {MISSING}", source.display()))
}

fn find() -> Option<PathBuf> {
    let workspace = Path::new(&env::var_os("CARGO_MANIFEST_DIR")?).ancestors().nth(2)?.to_owned();
    if let Some(named) = env::var_os(VARIABLE).filter(|named| !named.is_empty()) {
        return Some(workspace.join(named));
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let elsewhere = ["/usr/local/sbin", "/usr/sbin", "/sbin", ".tools/bin"].map(|folder| workspace.join(folder));
    env::split_paths(&path).chain(elsewhere).map(|folder| folder.join("nats-server")).find(|file| file.is_file())
}

fn compress(source: &Path) -> io::Result<()> {
    let program = fs::read(source)?;
    let mut checksum = Crc::new();
    checksum.update(&program);
    println!("cargo::rustc-env=MUSTER_BROKER_CHECKSUM={:08x}", checksum.sum());
    println!("cargo::rustc-env=MUSTER_BROKER_BYTES={}", program.len());
    let target = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?).join("nats-server.gz");
    let mut encoder = GzEncoder::new(fs::File::create(target)?, Compression::default());
    encoder.write_all(&program)?;
    encoder.finish().map(drop)
}
