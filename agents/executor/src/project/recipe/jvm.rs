//! Maven and Gradle, which fetch and build what the tests need by themselves.

use super::folder::Folder;
use super::plan::{Context, Ecosystem, Plan};
use super::shell::{quote_path, run_in};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    package_files: &["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
    other_manifests: &[
        "gradle.properties",
        "gradle.lockfile",
        "libs.versions.toml",
        "gradle-wrapper.properties",
        "maven-wrapper.properties",
    ],
    tools: &["mvn", "gradle", "java"],
    runners: &["mvnw", "gradlew"],
    plan,
    formatter,
};

const GRADLE_SETTINGS: &[&str] = &["settings.gradle", "settings.gradle.kts"];
const GRADLE_BUILDS: &[&str] = &["build.gradle", "build.gradle.kts"];

fn plan(folder: &Folder, context: &Context) -> Option<Plan> {
    // A project with both builds has the same tests in each.
    let mut plans: Vec<_> = [maven(folder), gradle(folder)].into_iter().flatten().collect();
    plans.sort_by_key(|plan| !plan.is_runnable(context));
    plans.into_iter().next()
}

fn maven(folder: &Folder) -> Option<Plan> {
    if !folder.has("pom.xml") {
        return None;
    }
    let root = maven_root(folder);
    let (maven, needs) = launcher(&root, "mvnw", "mvn");
    let test = match root.path_to(folder).as_str() {
        "" => format!("{maven} -B test"),
        // `-am` builds the modules that this one needs from the tree, not from copies in `~/.m2`.
        module => run_in(&folder.path_to(&root), &format!("{maven} -B test -pl {} -am", quote_path(module))),
    };
    Some(Plan::test_only(test, &[needs]))
}

/// The topmost folder whose `pom.xml` reaches this one through `<module>` entries.
fn maven_root(folder: &Folder) -> Folder {
    folder.ancestors().skip(1).fold(folder.clone(), |root, above| {
        let entry = format!("<module>{}</module>", above.path_to(&root));
        if above.read("pom.xml").contains(&entry) { above } else { root }
    })
}

fn gradle(folder: &Folder) -> Option<Plan> {
    // A daemon would outlive the test run. In a subproject's folder, Gradle finds the settings above by itself.
    let (gradle, needs) = launcher(folder, "gradlew", "gradle");
    (folder.has_any(GRADLE_BUILDS) || folder.has_any(GRADLE_SETTINGS))
        .then(|| Plan::test_only(format!("{gradle} --no-daemon test"), &[needs]))
}

/// How to start the project's wrapper, or else the installed tool, and the program that this needs.
fn launcher(folder: &Folder, wrapper: &str, tool: &'static str) -> (String, &'static str) {
    let Some(home) = folder.ancestors().find(|it| it.has(wrapper)) else { return (tool.to_owned(), tool) };
    let up = if home == *folder { ".".to_owned() } else { folder.path_to(&home) };
    // A wrapper that was committed on Windows is often not executable.
    let shell = if home.is_executable(wrapper) { "" } else { "sh " };
    (format!("{shell}{up}/{wrapper}"), "java")
}

fn formatter(folder: &Folder) -> Option<String> {
    if maven_root(folder).read("pom.xml").contains("spotless-maven-plugin") {
        return Some(format!("{} spotless:apply", launcher(folder, "mvnw", "mvn").0));
    }
    let has_spotless = GRADLE_BUILDS.iter().any(|file| folder.read(file).contains("spotless"));
    has_spotless.then(|| format!("{} spotlessApply", launcher(folder, "gradlew", "gradle").0))
}
