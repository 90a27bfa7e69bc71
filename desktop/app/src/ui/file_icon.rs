//! An icon for each kind of file.

use crate::foreign::*;
use crate::glyph::Glyph;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Rust,
    Toml,
    Json,
    Yaml,
    Markdown,
    Shell,
    JavaScript,
    TypeScript,
    Python,
    Html,
    Css,
    Image,
    Lock,
    Docker,
    GitIgnore,
    Licence,
    Readme,
    Make,
    Generic,
}

#[component]
pub fn FileIcon(#[props(into)] name: String) -> Element {
    let (hue, outline) = Kind::of(&name).drawing();
    rsx! {
        svg { class: "icon", style: "color: var(--{hue})", view_box: "0 0 16 16", "aria-hidden": "true", path { d: outline } }
    }
}

impl Kind {
    fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        let stem = name.split(['.', '-']).next().unwrap_or_default();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        match (stem, extension) {
            (_, "lock" | "lockb") => Self::Lock,
            _ if name.contains("-lock.") || name == "go.sum" => Self::Lock,
            (_, "rs") => Self::Rust,
            (_, "toml") => Self::Toml,
            (_, "json" | "jsonc" | "jsonl") => Self::Json,
            (_, "yml" | "yaml") => Self::Yaml,
            (_, "sh" | "bash" | "zsh" | "fish") => Self::Shell,
            (_, "js" | "jsx" | "mjs" | "cjs") => Self::JavaScript,
            (_, "ts" | "tsx" | "mts" | "cts") => Self::TypeScript,
            (_, "py" | "pyi") => Self::Python,
            (_, "html" | "htm") => Self::Html,
            (_, "css" | "scss") => Self::Css,
            (_, "png" | "jpg" | "jpeg" | "gif" | "webp" | "svg" | "ico") => Self::Image,
            ("dockerfile" | "containerfile", _) | (_, "dockerfile" | "dockerignore") => Self::Docker,
            (_, "gitignore" | "gitattributes" | "gitmodules") => Self::GitIgnore,
            ("license" | "licence" | "copying", _) => Self::Licence,
            ("readme", _) => Self::Readme,
            ("makefile" | "gnumakefile", _) | (_, "mk") => Self::Make,
            (_, "md" | "markdown") => Self::Markdown,
            _ => Self::Generic,
        }
    }

    /// A colour of the theme, and a path on the 16 by 16 grid.
    fn drawing(self) -> (&'static str, &'static str) {
        match self {
            Self::Rust => (
                "orange",
                "M8 1.5l5.6 3.2v6.6L8 14.5l-5.6-3.2V4.7ZM6.2 10.7V5.3h2.3a1.5 1.5 0 0 1 0 3H6.2M8.4 8.3l1.6 2.4",
            ),
            Self::Toml => ("orange", "M4.5 2.5h-2v11h2M11.5 2.5h2v11h-2M5.7 5.5h4.6M8 5.5V11"),
            Self::Json => (
                "caution",
                "M6 2.5c-3 0-.5 5.5-3.5 5.5 3 0 .5 5.5 3.5 5.5M10 2.5c3 0 .5 5.5 3.5 5.5-3 0-.5 5.5-3.5 5.5",
            ),
            Self::Yaml => ("purple", "M2.5 4h7M5 8h1M8.5 8h5M5 12h1M8.5 12h4"),
            Self::Markdown => ("blue", "M1.8 11.5v-7L5 8l3.2-3.5v7M12.3 4.5v7M10.3 9.5l2 2 2-2"),
            Self::Shell => ("good", "M3 4.5 6.5 8 3 11.5M8.5 12H13"),
            Self::JavaScript => (
                "caution",
                "M6.5 4v6a1.9 1.9 0 0 1-3.8.3M13.3 5.2c-1-2-4-1.3-3.8.7.2 2.3 4 1.5 4 4.2 0 2.2-3.3 2.6-4.3.5",
            ),
            Self::TypeScript => {
                ("blue", "M2 4.2h5.2M4.6 4.2V12M13.3 5.2c-1-2-4-1.3-3.8.7.2 2.3 4 1.5 4 4.2 0 2.2-3.3 2.6-4.3.5")
            }
            Self::Python => ("blue", "M13 5.5c1.5-4-9.5-4.5-9.5-.5 0 3.5 9 2.3 9 6 0 3.5-8 3-10 .7M10.5 5.2v.1"),
            Self::Html => ("orange", "M5.5 4 2 8l3.5 4M10.5 4 14 8l-3.5 4"),
            Self::Css => ("purple", "M6.5 2.5l-1.5 11M11 2.5l-1.5 11M3 6h10.5M2.5 10H13"),
            Self::Image => ("good", Glyph::Image.path()),
            Self::Lock => ("faint", "M5.2 8a2.7 2.7 0 1 0 .01 0M7.2 8.8l6-6M11 5l2 2"),
            Self::Docker => {
                ("blue", "M1.5 8.5h13c-.7 3-3 4.8-7 4.8-3.5 0-5.6-1.6-6-4.8ZM3.5 8.5V6h7.5v2.5M6 8.5v-5h2.5v5")
            }
            Self::GitIgnore => ("bad", Glyph::Branch.path()),
            Self::Licence => ("caution", "M8 2a3.7 3.7 0 1 0 .01 0M5.7 8.7 5 14l3-1.5 3 1.5-.7-5.3"),
            Self::Readme => (
                "blue",
                "M8 4.5C6.5 3.2 4.5 3 2 3.2V12c2.5-.2 4.5 0 6 1.3 1.5-1.3 3.5-1.5 6-1.3V3.2c-2.5-.2-4.5 0-6 1.3v8.8",
            ),
            Self::Make => ("orange", "M6.5 4.5l2.3-2.3 5 5-2.3 2.3ZM9 7l-6.5 6.5"),
            Self::Generic => ("faint", "M3.5 2h5.7l3.3 3.3V14h-9ZM9 2v3.5h3.5"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Kind::{self, *};

    #[test]
    fn a_name_is_read_in_any_letter_case_and_the_extension_comes_first() {
        let names = [
            "README.md",
            "readme.rs",
            "LICENSE-MIT",
            "package-lock.json",
            "Dockerfile.dev",
            ".gitignore",
            "a.PNG",
            "rs",
        ];
        assert_eq!(names.map(Kind::of), [Readme, Rust, Licence, Lock, Docker, GitIgnore, Image, Generic]);
    }
}
