//! All that depends on the desktop around the window: GTK's dialogs and clipboard, other programs, and the tray.

mod emblem;
mod instance;
mod programs;
mod tray;

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Context;
use dioxus_desktop::tao::platform::unix::WindowExtUnix;
use dioxus_desktop::wry::WebViewExtUnix;
use gtk::gdk_pixbuf::{InterpType, Pixbuf};
use gtk::prelude::*;
use tokio::sync::oneshot;
use webkit2gtk::{CacheModel, WebContextExt, WebViewExt};

pub use emblem::window_icon;
pub use instance::{hand_over, use_later_launches};
pub use programs::{open_editor, open_folder, open_terminal, run_in_terminal};
pub use tray::use_tray;

/// What `chat.attach` accepts.
const MAX_IMAGE_BYTES: usize = 700_000;
/// Models scale a larger image down themselves.
const MAX_IMAGE_SIDE: i32 = 2_000;

/// Must be called before any thread starts.
pub fn prepare() -> anyhow::Result<()> {
    // Nothing here needs the GPU, and without it WebKit starts sooner and takes a quarter less memory.
    const NO_COMPOSITING: &str = "WEBKIT_DISABLE_COMPOSITING_MODE";
    if std::env::var_os(NO_COMPOSITING).is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var(NO_COMPOSITING, "1") };
    }
    gtk::init().context("There is no display for the window. In a terminal, use `muster chat` and `muster task`.")?;
    // WebKit would blink the caret for ever, which keeps an idle window drawing. Turning blinking off costs even more
    // CPU, so each blink lasts for days instead.
    gtk::Settings::default().inspect(|settings| settings.set_gtk_cursor_blink_time(i32::MAX));
    Ok(())
}

/// WebKit sizes its caches for a browser, and this page loads nothing.
pub fn spare_memory() {
    if let Some(context) = dioxus_desktop::window().webview.webview().context() {
        context.set_cache_model(CacheModel::DocumentViewer);
    }
}

/// Makes GTK's own menus and dialogs dark or light with the theme, or leaves them to the system.
pub fn prefer_dark(dark: Option<bool>) {
    let Some(settings) = gtk::Settings::default() else { return };
    static SYSTEM: OnceLock<bool> = OnceLock::new();
    let system = *SYSTEM.get_or_init(|| settings.is_gtk_application_prefer_dark_theme());
    if settings.is_gtk_application_prefer_dark_theme() != dark.unwrap_or(system) {
        settings.set_gtk_application_prefer_dark_theme(dark.unwrap_or(system));
    }
}

pub fn present_window() {
    dioxus_desktop::window().gtk_window().present();
}

pub async fn choose_folder() -> Option<PathBuf> {
    answer_of(chooser("Open a folder", gtk::FileChooserAction::SelectFolder)).await
}

/// Where to save a file. The user is asked before one is replaced.
pub async fn choose_new_file(name: &str) -> Option<PathBuf> {
    let chooser = chooser("Export", gtk::FileChooserAction::Save);
    chooser.set_current_name(name);
    chooser.set_do_overwrite_confirmation(true);
    answer_of(chooser).await
}

fn chooser(title: &str, action: gtk::FileChooserAction) -> gtk::FileChooserNative {
    let chooser =
        gtk::FileChooserNative::new(Some(title), Some(dioxus_desktop::window().gtk_window()), action, None, None);
    chooser.set_modal(true);
    chooser.set_current_folder(gtk::glib::home_dir());
    chooser
}

async fn answer_of(chooser: gtk::FileChooserNative) -> Option<PathBuf> {
    let (answer, mut answered) = tokio::sync::mpsc::unbounded_channel();
    // Nobody listens once the screen that asked is gone.
    chooser.connect_response(move |_, response| _ = answer.send(response));
    chooser.show();
    (answered.recv().await? == gtk::ResponseType::Accept).then(|| chooser.filename())?
}

/// The clipboard's image as a media type and bytes, made small enough to attach.
pub async fn clipboard_image() -> Option<(&'static str, Vec<u8>)> {
    let (found, image) = oneshot::channel();
    let clipboard = gtk::Clipboard::get(&gtk::gdk::SELECTION_CLIPBOARD);
    // Nobody listens once the chat that asked is gone.
    clipboard.request_image(move |_, image| _ = found.send(image.cloned()));
    encode(&image.await.ok()??)
}

fn encode(image: &Pixbuf) -> Option<(&'static str, Vec<u8>)> {
    let longest = image.width().max(image.height());
    let mut side = longest.min(MAX_IMAGE_SIDE);
    loop {
        let scaled = |length: i32| (length * side / longest).max(1);
        let fitted = image.scale_simple(scaled(image.width()), scaled(image.height()), InterpType::Bilinear)?;
        for (media_type, format) in [("image/png", "png"), ("image/jpeg", "jpeg")] {
            let bytes = fitted.save_to_bufferv(format, &[]).ok()?;
            if bytes.len() <= MAX_IMAGE_BYTES {
                return Some((media_type, bytes));
            }
        }
        side = side * 3 / 4;
    }
}
