//! Bundler, with the gems installed inside the checkout.

use super::folder::Folder;
use super::plan::{Basis, Context, Ecosystem, Plan};
use super::shell::mentions;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    package_files: &["Gemfile"],
    other_manifests: &["Gemfile.lock", ".ruby-version"],
    tools: &["bundle", "ruby"],
    runners: &["rake", "rspec", "rails"],
    plan,
    formatter,
};

fn plan(folder: &Folder, _: &Context) -> Option<Plan> {
    if !folder.has("Gemfile") {
        return None;
    }
    let is_locked = folder.has("Gemfile.lock") && !folder.ignores("Gemfile.lock");
    let install = if is_locked {
        "BUNDLE_FROZEN=true bundle install"
    } else if folder.ignores("Gemfile.lock") {
        "bundle install"
    } else {
        // Every Bundler command writes a lock file. Bundler 4 can keep it out of the tree; older ones ignore this.
        "bundle config set --local lockfile .bundle/Gemfile.lock && bundle install"
    };
    let mut setup = format!("bundle config set --local path .bundle/gems && {install}");
    // Bundler does not build the extension of the gem that is being developed.
    let builds_sources = folder.has("ext") && folder.read("Rakefile").contains("ExtensionTask");
    if builds_sources {
        setup.push_str(" && bundle exec rake compile");
    }
    let test = test(folder).map(str::to_owned);
    Some(Plan { setup: Some(setup), test, basis: Basis::Declared, programs: vec!["bundle"], builds_sources })
}

fn test(folder: &Folder) -> Option<&'static str> {
    let holds = |name: &str, ending: &str| folder.child(name).files(4).iter().any(|file| file.ends_with(ending));
    let rakefile = folder.read("Rakefile");
    let has_test_task =
        mentions(&rakefile, "TestTask") || rakefile.contains("task :test") || rakefile.contains("task test:");
    let has_specs = holds("spec", "_spec.rb");
    // Minitest has specs too, which RSpec cannot run.
    if has_specs && (folder.has(".rspec") || !has_test_task) {
        Some("bundle exec rspec")
    } else if folder.has("config/application.rb") && holds("test", "_test.rb") {
        Some("bundle exec rails test")
    } else if has_test_task || (!rakefile.is_empty() && holds("test", ".rb")) {
        Some("bundle exec rake test")
    } else if holds("test", ".rb") {
        Some(r#"bundle exec ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].each { |f| require "./#{f}" }'"#)
    } else {
        None
    }
}

fn formatter(folder: &Folder) -> Option<String> {
    let formatters = [(".standard.yml", "bundle exec standardrb --fix"), (".rubocop.yml", "bundle exec rubocop -a")];
    let (_, command) = formatters.into_iter().find(|(settings, _)| folder.has(settings) && folder.has("Gemfile"))?;
    Some(command.to_owned())
}
