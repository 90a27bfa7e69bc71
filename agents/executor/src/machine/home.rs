//! The private home: the user's toolchains and tool settings, caches of Muster's own, and nothing else of theirs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use muster_harness::BUILT_IN;
use muster_platform::disk;
use muster_platform::sandbox::{Mount, Sandbox, user_folder};

use super::credentials;

type Variables = BTreeMap<String, String>;

/// Each may move a part of the home folder elsewhere.
const HOME_VARIABLES: &str =
    "HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME GH_CONFIG_DIR GLAB_CONFIG_DIR GNUPGHOME";

/// The variable that moves a folder, its usual place, and the toolchains in it. No part means all of it.
const TOOLCHAINS: &[(&str, &str, &str)] = &[
    (
        "HOME",
        "",
        ".tool-versions .nvmrc .node-version .python-version .ruby-version .jdks .rvm .rubies .ghcup .opam sdk \
        .local/lib .local/pipx .nix-profile .linuxbrew .dotnet .fnm .gem/ruby .jenv .goenv .nodenv .plenv .phpenv",
    ),
    (
        "XDG_DATA_HOME",
        ".local/share",
        "mise uv/python uv/tools pipx fnm gem/ruby pypoetry/venv pnpm/global pnpm/.tools",
    ),
    ("XDG_CACHE_HOME", ".cache", "ms-playwright"),
    ("RUSTUP_HOME", ".rustup", ""),
    ("NVM_DIR", ".nvm", ""),
    ("VOLTA_HOME", ".volta", ""),
    ("PYENV_ROOT", ".pyenv", ""),
    ("RBENV_ROOT", ".rbenv", ""),
    ("ASDF_DATA_DIR", ".asdf", ""),
    ("SDKMAN_DIR", ".sdkman", "candidates"),
];
/// Each names a toolchain, a certificate, or packages to install from.
const PATH_VARIABLES: &str = "JAVA_HOME GOROOT GEM_HOME DOTNET_ROOT ANDROID_HOME ANDROID_SDK_ROOT MISE_DATA_DIR \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE CARGO_HTTP_CAINFO GIT_SSL_CAINFO \
    npm_config_cafile NPM_CONFIG_CAFILE PIP_CERT PIP_FIND_LINKS PIP_CONSTRAINT UV_FIND_LINKS GOOGLE_APPLICATION_CREDENTIALS";
/// Beside a `bin`, these make up an installation.
const PREFIX_PARTS: &str = "lib lib64 libexec include share pkg src etc conf ssl conda-meta pyvenv.cfg VERSION go.env";

/// As `TOOLCHAINS`, for settings that name mirrors and may hold credentials too.
const TOOL_SETTINGS: &[(&str, &str, &str)] = &[
    ("HOME", "", ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .condarc .gemrc"),
    ("XDG_CONFIG_HOME", ".config", "pip/pip.conf uv/uv.toml pnpm/rc go/env mise/config.toml"),
    ("CARGO_HOME", ".cargo", "config.toml config"),
    ("PIP_CONFIG_FILE", ".pip/pip.conf", ""),
    ("NPM_CONFIG_USERCONFIG", ".npmrc", ""),
];

/// As `TOOLCHAINS`, for the caches that are worth keeping from run to run.
const CACHES: &[(&str, &str, &str)] = &[
    ("XDG_CACHE_HOME", ".cache", ""),
    ("CARGO_HOME", ".cargo", "registry git"),
    ("npm_config_cache", ".npm", ""),
    ("XDG_DATA_HOME", ".local/share", "pnpm/store"),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", ""),
    ("BUN_INSTALL", ".bun", "install/cache"),
    ("GOPATH", "go", "pkg"),
    ("GRADLE_USER_HOME", ".gradle", ""),
    ("MAVEN_USER_HOME", ".m2", "repository wrapper"),
    ("NUGET_PACKAGES", ".nuget/packages", ""),
];
/// Each names a cache, if it is set.
const CACHE_VARIABLES: &str =
    "NPM_CONFIG_CACHE YARN_CACHE_FOLDER PIP_CACHE_DIR UV_CACHE_DIR GOCACHE GOMODCACHE CCACHE_DIR SCCACHE_DIR";

/// The paths of one of the tables, each with a name that is the same on any machine.
fn places<'t>(table: &'t [(&str, &str, &str)], variables: &'t Variables) -> impl Iterator<Item = (String, PathBuf)> {
    table.iter().flat_map(|(variable, usual, parts)| {
        let folder = user_folder(variables, variable, usual);
        let place =
            move |part| Some((format!("{variable}/{part}"), folder.as_ref()?.join(part).components().collect()));
        parts.split(' ').filter(|part| !part.is_empty() || parts.is_empty()).filter_map(place)
    })
}

fn named<'v>(names: &'v str, variables: &'v Variables) -> impl Iterator<Item = (&'v str, &'v Path)> {
    let paths = names.split_whitespace().filter_map(|name| Some((name, Path::new(variables.get(name)?))));
    paths.filter(|(_, path)| path.is_absolute() && path.parent().is_some())
}

pub fn hide(sandbox: &mut Sandbox, variables: &Variables) {
    named(HOME_VARIABLES, variables).for_each(|(_, folder)| sandbox.set(folder, Mount::Hidden));
    let logins = BUILT_IN.iter().flat_map(|harness| harness.state).filter_map(|state| state.path(variables));
    let credentials = [("CARGO_HOME", ".cargo", "credentials credentials.toml")];
    for path in logins.chain(places(&credentials, variables).map(|(_, path)| path)) {
        if path.canonicalize().is_ok_and(|real| !sandbox.is_hidden(&real)) {
            sandbox.set(path, Mount::Hidden);
        }
    }
}

/// It follows no link in `workplace`, where an agent could aim one at anything.
pub fn show_toolchains(sandbox: &mut Sandbox, variables: &Variables, workplace: &Path) {
    places(TOOLCHAINS, variables).for_each(|(_, folder)| sandbox.show(folder));
    named(PATH_VARIABLES, variables).filter(|(_, it)| !it.starts_with(workplace)).for_each(|(_, it)| sandbox.show(it));
    named("GEM_HOME", variables).for_each(|(_, gems)| sandbox.set(gems.join("credentials"), Mount::Hidden));
    let search_path = std::env::split_paths(variables.get("PATH").map_or("", String::as_str));
    for folder in search_path.filter(|folder| folder.is_absolute() && !folder.starts_with(workplace)) {
        show_installation(sandbox, &folder);
        // The system's own folders are large, and link to nothing of the user's.
        if !["/usr/bin", "/usr/sbin", "/bin", "/sbin"].map(Path::new).contains(&&*folder) {
            disk::entries(&folder).iter().filter(|it| it.is_symlink()).for_each(|link| show_program(sandbox, link));
        }
    }
}

/// Shows a program, and the package or installation that it is part of.
pub fn show_program(sandbox: &mut Sandbox, program: &Path) {
    let Ok(real) = program.canonicalize() else { return };
    if sandbox.is_hidden(&real) && real.is_file() {
        match real.ancestors().filter(|above| above.ends_with("node_modules")).last() {
            Some(packages) => sandbox.show(packages),
            None => {
                real.parent().into_iter().filter(|it| it.ends_with("bin")).for_each(|it| show_installation(sandbox, it))
            }
        }
    }
    if real.is_file() {
        sandbox.show(program);
    }
}

/// Shows what a hook or a filter starts by its full path, such as the Python of the user's own virtual environment.
pub fn show_named_programs(sandbox: &mut Sandbox, script: &str, workplace: &Path) {
    let words = script.split(|c: char| c.is_whitespace() || "=\"'!".contains(c)).map(Path::new);
    for program in words.filter(|word| word.is_absolute() && word.is_file() && !word.starts_with(workplace)) {
        if let Some(programs) = program.parent().filter(|folder| folder.ends_with("bin")) {
            show_installation(sandbox, programs);
            show_program(sandbox, program);
        }
    }
}

/// Shows the certificate authorities that a tool's settings name.
pub fn show_certificates(sandbox: &mut Sandbox, settings: &str, home: &Path) {
    const KEYS: [&str; 7] = ["cafile", "cert", "cainfo", "sslcainfo", "cafilepath", "httpscafilepath", "ssl_verify"];
    for (key, value) in settings.lines().filter_map(|line| line.split_once(['=', ':'])) {
        if KEYS.contains(&key.trim().to_lowercase().as_str()) {
            let file = home.join(value.trim().trim_matches(['"', '\'']).trim_start_matches("~/"));
            file.is_file().then(|| sandbox.show(file));
        }
    }
}

fn show_installation(sandbox: &mut Sandbox, programs: &Path) {
    sandbox.show(programs);
    let Some(prefix) = programs.canonicalize().ok().and_then(|real| real.parent().map(PathBuf::from)) else { return };
    if programs.ends_with(".bin") && prefix.ends_with("node_modules") {
        return sandbox.show(prefix);
    }
    // A project may have a `bin` and a `lib` too, so its source stays hidden. `~/.local/share` holds keyrings.
    let is_installation = programs.ends_with("bin") && sandbox.is_hidden(&prefix) && !prefix.join(".git").exists();
    let is_shared = prefix.ends_with(".local") || sandbox.own_mount(&prefix).is_some();
    if is_installation && !is_shared && (prefix.join("lib").is_dir() || prefix.join("libexec").is_dir()) {
        PREFIX_PARTS.split(' ').for_each(|part| sandbox.show(prefix.join(part)));
    }
}

/// Each of the tools' settings files, and its text without credentials.
pub fn tool_settings(variables: &Variables) -> impl Iterator<Item = (PathBuf, String)> {
    places(TOOL_SETTINGS, variables).filter_map(|(_, file)| {
        let text = fs::read_to_string(&file).ok()?;
        let is_plain = |line: &&str| !credentials::is_set_by(line);
        Some((file, text.lines().filter(is_plain).map(|line| credentials::without_login(line) + "\n").collect()))
    })
}

/// Puts a folder below `own` in the place of each cache, unless the user has opened that very one.
pub fn replace_caches(sandbox: &mut Sandbox, variables: &Variables, own: &Path) -> std::io::Result<()> {
    let moved = named(CACHE_VARIABLES, variables).map(|(name, path)| (name.to_owned(), path.to_owned()));
    for (name, cache) in places(CACHES, variables).chain(moved) {
        if sandbox.own_mount(&cache).is_none() {
            let source = own.join(name.trim_end_matches('/').replace('/', "-").to_lowercase());
            fs::create_dir_all(&source)?;
            sandbox.replace(&cache, source, Mount::Writable);
        }
    }
    Ok(())
}
