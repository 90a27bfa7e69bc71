//! On a joined machine, makes the files that a message names those of this machine.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use muster_bus::Bus;
use muster_protocol::messages::{GetImage, Launch, Orders};

/// The task's run folder came with the launch. An image can come at any time, and is fetched here.
pub async fn localize(bus: &Bus, launch: &Launch, mut orders: Orders) -> Orders {
    let Some(folders) = &launch.hub_folders else { return orders };
    let here = |path: &Path| folders.iter().find_map(|(there, here)| Some(here.join(path.strip_prefix(there).ok()?)));
    for message in &mut orders.messages {
        for (there, here) in folders {
            message.text = message.text.replace(&format!("{}/", there.display()), &format!("{}/", here.display()));
        }
        message.attachment = message.attachment.as_deref().and_then(here);
        for (number, image) in std::mem::take(&mut message.images).into_iter().enumerate() {
            let name = format!("image-{}-{number}.{}", message.id, image.extension().unwrap_or_default().display());
            match fetch(bus, launch, image, launch.paths.agent_dir(&launch.agent).join(name)).await {
                Ok(copy) => message.images.push(copy),
                Err(error) => message.text += &format!("\n[Muster] An image belongs here but did not arrive: {error}"),
            }
        }
    }
    orders
}

async fn fetch(bus: &Bus, launch: &Launch, path: PathBuf, copy: PathBuf) -> anyhow::Result<PathBuf> {
    if !copy.exists() {
        let image = bus.request(&launch.workspace, &GetImage { path }).await?;
        std::fs::write(&copy, BASE64_STANDARD.decode(image.base64)?)?;
    }
    Ok(copy)
}
