//! Chooses the libraries that matter to a task.

use std::collections::HashSet;
use std::path::Path;

use super::manifests::{self, Library};

/// Libraries that shape a whole project, by language. Each is `package`, or `package=the name that people write`.
/// A name with a capital is also an ordinary word, and counts only when written so, inside a sentence.
const FRAMEWORKS: &[(&str, &str)] = &[
    (
        "JavaScript",
        "next=next.js nuxt @sveltejs/kit=sveltekit astro=Astro @angular/core=Angular react-native react=React vue \
         svelte @nestjs/core=nestjs express=Express fastify hono electron=Electron prisma drizzle-orm=Drizzle \
         tailwindcss=tailwind @playwright/test=playwright",
    ),
    ("Python", "django fastapi flask=Flask sqlalchemy pydantic torch=pytorch pandas"),
    ("Rust", "axum actix-web=actix dioxus tauri leptos bevy=Bevy sqlx diesel=Diesel tokio"),
    ("Go", "github.com/gin-gonic/gin=Gin gorm.io/gorm=gorm"),
    ("Ruby", "rails=Rails sinatra"),
    ("PHP", "laravel/framework=laravel symfony/framework-bundle=symfony"),
];

/// Best first: the frameworks that the task names, the other dependencies that it names, then the project's frameworks.
pub fn detect(worktree: &Path, task_text: &str) -> Vec<Library> {
    let (used, words) = (manifests::dependencies(worktree), Words::of(task_text));
    let is_used = |library: &Library| used.iter().any(|it| it.name.eq_ignore_ascii_case(&library.name));
    let is_framework = |used: &Library| frameworks().any(|(it, _)| it.name.eq_ignore_ascii_case(&used.name));

    let named = frameworks().filter(|(_, written)| words.has(written)).map(|(library, _)| library);
    let named_dependencies = used.iter().filter(|it| !is_framework(it) && words.has(&short_name(it))).cloned();
    let projects = frameworks().map(|(library, _)| library).filter(is_used);
    let mut seen = HashSet::new();
    named.chain(named_dependencies).chain(projects).filter(|library| seen.insert(library.clone())).collect()
}

fn frameworks() -> impl Iterator<Item = (Library, &'static str)> {
    FRAMEWORKS.iter().flat_map(|&(language, entries)| {
        entries.split_whitespace().map(move |entry| {
            let (package, written) = entry.split_once('=').unwrap_or((entry, entry));
            (Library { name: package.into(), language }, written)
        })
    })
}

/// People call `github.com/spf13/cobra/v2` cobra.
fn short_name(library: &Library) -> String {
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    let last = library.name.rsplit('/').find(|part| !is_version(part)).filter(|_| library.language == "Go");
    last.unwrap_or(&library.name).to_lowercase()
}

struct Words<'a> {
    lower_case: HashSet<String>,
    inside_sentences: HashSet<&'a str>,
}

impl<'a> Words<'a> {
    fn of(text: &'a str) -> Self {
        let words = |text: &'a str| {
            let parts = text.split(|c: char| !c.is_alphanumeric() && !"@/._-".contains(c));
            parts.map(|word| word.trim_matches(['.', '-', '_'])).filter(|word| !word.is_empty())
        };
        // As in "React/Vue", "Vue.js" and "Django-based".
        let with_parts = |word: &'a str| word.split(['/', '-']).chain([word, word.trim_end_matches(".js")]);
        let sentences = text.lines().flat_map(|line| line.split(". "));
        Self {
            lower_case: words(text).flat_map(with_parts).map(str::to_lowercase).collect(),
            inside_sentences: sentences.flat_map(|sentence| words(sentence).skip(1)).flat_map(with_parts).collect(),
        }
    }

    fn has(&self, written: &str) -> bool {
        self.inside_sentences.contains(written)
            || self.lower_case.contains(written)
            || self.lower_case.contains(&written.replace('.', ""))
    }
}
