//! Serves the topic `chat`: pages of a chat, searches, and pasted images.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use muster_bus::{Bus, chat_file};
use muster_protocol::messages::{AttachImage, Attached, ChatPage, GetChat};
use muster_protocol::{Code, Paths, Refusal};

use crate::chat_search;

const DEFAULT_LINES: usize = 100;

pub async fn start(bus: Bus, paths: Paths) -> Result<(), Refusal> {
    let mut requests = bus.serve(&["chat"]).await?;
    tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            let (bus, paths) = (bus.clone(), paths.clone());
            // A search reads whole chats, and must hold up no page.
            tokio::spawn(async move {
                request
                    .route()
                    .only_user("use the chats")
                    .on(|request| tokio::task::block_in_place(|| page(&paths, request)))
                    .on(|request| tokio::task::block_in_place(|| attach(&paths, request)))
                    .on_async(|search| chat_search::search(&bus, paths.clone(), &request.workspace, search))
                    .reply()
                    .await;
            });
        }
    });
    Ok(())
}

fn page(paths: &Paths, GetChat { agent, before, limit }: GetChat) -> Result<ChatPage, Refusal> {
    let file = paths.chat_file(&agent);
    chat_file::page(&file, before, limit.unwrap_or(DEFAULT_LINES)).map_err(|error| Refusal::of_file(&file, &error))
}

fn attach(paths: &Paths, AttachImage { media_type, base64 }: AttachImage) -> Result<Attached, Refusal> {
    let not_an_image = || Refusal::new(Code::Invalid, "That is not an image.", "Paste a PNG, JPEG, GIF or WebP.");
    let kind = media_type.strip_prefix("image/").filter(|kind| ["png", "jpeg", "gif", "webp"].contains(kind));
    let name = format!("{}.{}", uuid::Uuid::new_v4(), kind.ok_or_else(not_an_image)?);
    let bytes = BASE64_STANDARD.decode(base64).map_err(|_| not_an_image())?;
    let folder: PathBuf = paths.data.join("images");
    let path = folder.join(name);
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(&path, bytes))
        .map_err(|error| Refusal::of_file(&path, &error))?;
    Ok(Attached { path })
}
