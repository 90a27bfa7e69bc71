//! `muster-desktop`: the window. It holds no rules, and all that it shows of a workspace comes over the bus.

mod arguments;
mod board;
mod chat;
mod foreign;
mod glyph;
mod ide;
mod inbox;
mod page;
mod pipeline;
mod platform;
mod prelude;
mod review;
mod settings;
mod setup;
mod shell;
mod state;
mod task;
mod text;
mod ui;
mod usage;

use std::io::Write;

use anyhow::Context;
use clap::Parser;
use dioxus::core::VirtualDom;
use dioxus_desktop::{Config, LogicalSize, WindowBuilder};
use muster_protocol::Paths;

fn main() -> anyhow::Result<()> {
    let mut arguments = arguments::Arguments::parse();
    if arguments.syntax_licences {
        return Ok(writeln!(std::io::stdout(), "{}", muster_views::highlight::licences())?);
    }
    if arguments.host.is_none() {
        arguments.folder = arguments.folder.map(std::path::absolute).transpose().context("The folder has no name.")?;
    }
    platform::prepare()?;

    let paths =
        state::own_paths(Paths::from_env(), arguments.host.as_deref()).context("The data folder cannot be made.")?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let _entered = runtime.enter();
    // The hub is reached while the page is still starting.
    let link = state::Link::open(paths.clone(), arguments.host.clone());
    if runtime.block_on(platform::hand_over(&paths, &link, &arguments))? {
        return Ok(());
    }

    // Dioxus holds back every change until the next frame, and a hidden window has none, unless it starts hidden.
    let window = WindowBuilder::new()
        .with_title(arguments.host.as_ref().map_or("Muster".into(), |host| format!("Muster on {host}")))
        .with_visible(false)
        .with_window_icon(platform::window_icon())
        .with_inner_size(LogicalSize::new(1280, 800))
        .with_min_inner_size(LogicalSize::new(600, 420));
    let config = Config::new()
        .with_window(window)
        .with_on_window(|window, _| window.set_visible(true))
        .with_menu(None)
        // WebKit's inspector, which the window's tests use, comes and goes with the context menu.
        .with_disable_context_menu(std::env::var_os("WEBKIT_INSPECTOR_HTTP_SERVER").is_none())
        .with_custom_index(page::index())
        .with_data_directory(paths.data.join("desktop"))
        .with_disable_drag_drop_handler(true)
        .with_navigation_handler(|_| false);
    let dom =
        VirtualDom::new(shell::Shell).with_root_context(arguments).with_root_context(paths).with_root_context(link);
    dioxus_desktop::launch::launch_virtual_dom(dom, config)
}
