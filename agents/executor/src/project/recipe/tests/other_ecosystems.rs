//! Rust, Go, the JVM, Ruby, Make and just.

use super::*;

#[test]
fn cargo_tests_a_whole_workspace_from_its_root() {
    let files = [("Cargo.toml", "[workspace]"), ("hub/Cargo.toml", "[package]\nversion.workspace = true")];
    check(&files, "", "cargo test --workspace");
    check_in("hub", &files, "", "cargo test");
}

#[test]
fn go_tests_each_module_of_a_workspace() {
    check(&[("go.mod", "module app")], "", "go test ./...");
    let work = ("go.work", "go 1.22\nuse .\nuse (\n\t./api // The server.\n\tuser\n\t../other\n)\n");
    let files = [work, ("go.mod", ""), ("api/go.mod", ""), ("user/go.mod", "")];
    check(&files, "", "go test ./... ./api/... ./user/...");
}

#[test]
fn maven_and_gradle_run_through_their_wrappers() {
    check(&[("pom.xml", "")], "", "mvn -B test");
    check(&[("build.gradle.kts", "")], "", "gradle --no-daemon test");
    let modules = [("pom.xml", "<module>api</module>"), ("mvnw", ""), ("api/pom.xml", "")];
    check_in("api", &modules, "", "(cd .. && sh ./mvnw -B test -pl api -am)");

    let project = checkout(&[("gradlew", ""), ("settings.gradle", ""), ("app/build.gradle", "")]);
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    fs::set_permissions(project.path().join("gradlew"), executable).unwrap();
    let found = detect(project.path(), "app", None, &|_| false);
    assert_eq!((found.test.unwrap(), found.missing), ("../gradlew --no-daemon test".into(), vec!["java".into()]));
}

#[test]
fn bundler_installs_into_the_checkout() {
    let setup = "bundle config set --local path .bundle/gems && BUNDLE_FROZEN=true bundle install";
    for (files, test) in [
        ([("spec/a/b_spec.rb", ""), ("Rakefile", "")], "bundle exec rspec"),
        ([("spec/a_spec.rb", ""), ("Rakefile", "Rake::TestTask.new")], "bundle exec rake test"),
        ([("test/a_test.rb", ""), ("config/application.rb", "")], "bundle exec rails test"),
    ] {
        check(&[[("Gemfile", ""), ("Gemfile.lock", "")], files].concat(), setup, test);
    }
    assert!(recipe(&[("Gemfile", "")], "", None).setup.unwrap().contains("lockfile .bundle/Gemfile.lock"));
}

#[test]
fn a_test_target_is_the_fallback() {
    check(&[("Makefile", "all:\r\ncheck test: all\r\n\t./run\r\n")], "", "make test");
    check(&[("Makefile", ".PHONY: test\ntest := 1\ntest ::= 1\n# test: no\nA = test b:c\n")], "", "");
    check(&[("justfile", "@test filter='a b' *args: build\n  ./run\n")], "", "just test");
    check(&[("justfile", "test name:\n  test: no\n")], "", "");
}
