//! Which files a tool writes, so that a review can fold them away.

use std::path::Path;

use git2::{AttrCheckFlags, AttrValue, Repository};

const NAMES: &[&str] = &["npm-shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved", "bun.lockb"];
const ENDINGS: &[&str] = &[
    ".lock",
    ".lockfile",
    "-lock.json",
    "-lock.yaml",
    ".lock.json",
    ".lock.hcl",
    ".min.js",
    ".min.css",
    ".js.map",
    ".css.map",
    ".pb.go",
    "_pb2.py",
    "_pb2.pyi",
    "_pb2_grpc.py",
    ".g.dart",
    ".freezed.dart",
    ".Designer.cs",
];

/// By its name, unless the `linguist-generated` attribute says otherwise. Only `attributes` are asked, which must be a
/// checkout that no agent writes to.
pub fn is_generated(path: &str, attributes: Option<&Repository>) -> bool {
    let flags = AttrCheckFlags::FILE_THEN_INDEX;
    let marked = attributes.and_then(|repo| repo.get_attr(Path::new(path), "linguist-generated", flags).ok());
    match AttrValue::from_string(marked.flatten()) {
        AttrValue::True | AttrValue::String("true") => true,
        AttrValue::False | AttrValue::String("false") => false,
        _ => {
            let name = path.rsplit('/').next().unwrap_or_default();
            NAMES.contains(&name) || ENDINGS.iter().any(|ending| name.ends_with(ending))
        }
    }
}
