//! Moves files over the bus, a piece at a time.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};
use std::time::Duration;

use muster_bus::Bus;
use muster_protocol::{AgentId, Code, Refusal, WorkspaceId};

use crate::remote::messages::*;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Repeats `attempt` while the hub is away, or has restarted in the middle of it.
pub async fn persist<T, F: Future<Output = Result<T, Refusal>>>(attempt: impl Fn() -> F) -> Result<T, Refusal> {
    loop {
        match attempt().await {
            Err(Refusal { code: Code::Unavailable | Code::Expired | Code::TooFrequent, .. }) => {
                tokio::time::sleep(RETRY_PAUSE).await
            }
            outcome => return outcome,
        }
    }
}

/// Writes the parcel's files below `folder`.
pub async fn download(bus: &Bus, workspace: &WorkspaceId, parcel: &Parcel, folder: &Path) -> Result<(), Refusal> {
    for (number, ParcelFile { name, bytes, is_executable }) in parcel.files.iter().enumerate() {
        let path = folder.join(name);
        let failed = |error| Refusal::of_file(&path, &error);
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(failed(std::io::ErrorKind::InvalidFilename.into()));
        }
        fs::create_dir_all(path.parent().unwrap_or(folder)).map_err(failed)?;
        let (mut file, mut offset) = (File::create(&path).map_err(failed)?, 0);
        file.set_permissions(Permissions::from_mode(if *is_executable { 0o700 } else { 0o600 })).map_err(failed)?;
        while offset < *bytes {
            let read = ReadParcel { parcel: parcel.id.clone(), file: number, offset };
            let piece = bus.request_within(workspace, &read, LONG_WAIT).await?;
            file.write_all(&piece).map_err(failed)?;
            // A file can have become shorter since it was listed.
            offset = if piece.is_empty() { *bytes } else { offset + piece.len() as u64 };
        }
    }
    Ok(())
}

pub async fn upload(bus: &Bus, workspace: &WorkspaceId, agent: &AgentId, bundle: &Path) -> Result<(), Refusal> {
    let failed = |error| Refusal::of_file(bundle, &error);
    let (mut file, mut offset) = (File::open(bundle).map_err(failed)?, 0);
    loop {
        let mut bytes = Vec::new();
        let count = Read::by_ref(&mut file).take(CHUNK_BYTES as u64).read_to_end(&mut bytes).map_err(failed)?;
        if count == 0 {
            return Ok(());
        }
        bus.request_within(workspace, &WriteBundle { agent: agent.clone(), offset, bytes: bytes.into() }, LONG_WAIT)
            .await?;
        offset += count as u64;
    }
}
