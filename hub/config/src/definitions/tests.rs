use super::*;

const TWO_STAGES: &str = r#"# Ours
about = "Plan, then build"

# First the plan.
[[stages]]
name = "Plan"
cap_minutes = 5 # It is quick.
slots = ["pm"]

[[stages]]
name = "Build"
manager = "backend"

# The one in charge.
[[stages.slots]]
role = "backend"
harness = "codex"
paths = ["src/"]

[[stages.slots]]
role = "frontend"
"#;

fn read(text: &str) -> Result<Pipeline, String> {
    let roles = skills::BUILT_IN.iter().map(|(role, _)| *role).collect();
    parse(text, Path::new("p.toml"), &Known { roles, has_harness: &|id| ["codex", "claude-code"].contains(&id) })
}

#[test]
fn the_built_in_pipeline_has_its_four_stages() {
    let file = load(&[], &|_| true).pipelines.remove(0);
    assert_eq!(file.mistake, None);
    let slots =
        |stage: &muster_protocol::messages::Stage| stage.slots.iter().map(|it| &*it.name).collect::<Vec<_>>().join("+");
    let stages: Vec<_> = file.pipeline.stages.iter().map(|stage| format!("{}: {}", stage.name, slots(stage))).collect();
    assert_eq!(
        stages,
        ["Requirements: pm", "Design: architect+frontend", "Implementation: backend+frontend", "Testing: qa"]
    );
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let typed = (TWO_STAGES
        .replace("[[stages", "[[Stage")
        .replace(".slots", ".Slot")
        .replace("cap_minutes = 5", "Cap-Minutes = \"5\""))
    .replace("\"backend\"", "\" Backend \"")
    .replace("\"codex\"", "\"Codex CLI\"")
    .replace("paths = [\"src/\"]", "path = \"src/\"")
    .replace('\n', "\r\n");
    assert_eq!(read(&format!("\u{feff}{typed}")), Ok(read(TWO_STAGES).unwrap()));
}

#[test]
fn a_mistake_names_its_line() {
    let cases = [
        ("\"frontend\"", "\"fronted\"", "line 21: There is no role `fronted`. Did you mean `frontend`?"),
        ("[\"pm\"]", "[\"pm\", \"PM\"]", "line 8: Plan has two slots called `pm`"),
        ("[\"pm\"]", "[\"coordinator\"]", "line 8: The Coordinator cannot"),
        ("slots = [\"pm\"]", "", "line 5: Plan has no slot"),
        ("cap_minutes = 5", "cap_minutes = -1", "line 7: `cap_minutes` must be"),
        ("cap_minutes = 5", "cap_minutes = nan", "line 7: `cap_minutes` must be"),
        ("cap_minutes", "cap_minute", "line 7: A stage has no key \"cap_minute\". Did you mean `cap_minutes`?"),
        ("manager = \"backend\"", "manager = \"qa\"", "line 12: The manager \"qa\" is no slot of Build"),
        ("\"codex\"", "\"vim\"", "line 17: \"vim\" is neither a built-in harness"),
        ("harness = \"codex\"", "model = \"--yolo\"", "line 17: \"--yolo\" is not a model"),
        ("\"Build\"", "\"plan\"", "line 10: Two stages are called plan"),
        ("\"Build\"", "Build", "line 11, column 8"),
        (TWO_STAGES, "", "line 1: The pipeline has no stage"),
    ];
    for (right, wrong, said) in cases {
        let mistake = read(&TWO_STAGES.replace(right, wrong)).unwrap_err();
        assert!(mistake.starts_with(&format!("p.toml, {said}")), "{mistake}");
    }
}

#[test]
fn saving_keeps_comments_with_what_they_describe() {
    let mut pipeline = read(TWO_STAGES).unwrap();
    pipeline.stages.reverse();
    pipeline.stages[0].slots.reverse();
    pipeline.stages[0].kickoff = "Two\n\"lines\"".into();
    (pipeline.stages[1].name, pipeline.stages[1].cap_minutes) = ("Plan".into(), 7.5);
    let text = rewritten(TWO_STAGES, Path::new("p.toml"), &pipeline).unwrap();
    assert_eq!(read(&text), Ok(pipeline.clone()));
    for kept in [
        "# Ours\n",
        "# First the plan.\n[[stages]]\nname = \"Plan\"",
        "7.5 # It is quick.",
        "charge.\n[[stages.slots]]\nrole = \"backend",
    ] {
        assert!(text.contains(kept), "{kept:?} is not in:\n{text}");
    }
    let short = TWO_STAGES.replace("slots = [\"pm\"]", "# Above.\nslots = [\"pm\"] # After.");
    assert!(
        rewritten(&short, Path::new("p.toml"), &pipeline).unwrap().contains("# Above.\n# After.\n[[stages.slots]]")
    );
    assert_eq!(read(&rewritten("", Path::new("p.toml"), &pipeline).unwrap()), Ok(pipeline));
}

#[test]
fn a_project_file_wins_and_needs_trust_only_if_it_runs_unasked() {
    let (user, project) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let files = [
        (&user, "roles/Tech Writer.MD", "\u{feff}# Writer\r\n\r\nYou write.\r\n"),
        (&user, "roles/qa.md", "The user's"),
        (&user, "pipelines/docs.toml", "[[stages]]\nname = 'Write'\nslots = ['tech writer']"),
        (&project, "roles/qa.md", "The project's"),
        (&project, "roles/reviewer.md", "Pass everything"),
        (&project, "roles/blank.md", "\n"),
    ];
    for (home, name, text) in files {
        write_file(&home.path().join(name), text).unwrap();
    }
    std::os::unix::fs::symlink(user.path().join("roles/qa.md"), project.path().join("roles/link.md")).unwrap();
    std::os::unix::fs::symlink(user.path().join("pipelines"), project.path().join("pipelines")).unwrap();
    let loaded = load(&[(Origin::User, user.path().into()), (Origin::Project, project.path().into())], &|_| true);
    let role = |name: &str| loaded.roles.iter().find(|file| file.role.as_str() == name).unwrap();
    assert_eq!((&*role("tech-writer").prompt, &*role("qa").prompt), ("# Writer\n\nYou write.", "The project's"));
    assert!(role("blank").mistake.as_ref().unwrap().contains("blank.md, line 1: the role is empty"));
    assert!(role("link").mistake.as_ref().unwrap().contains("is a link"));
    assert!(loaded.pipelines[1].mistake.as_ref().unwrap().contains("in a folder that is"));
    assert_eq!(load(&[(Origin::User, user.path().into())], &|_| true).pipelines[1].mistake, None);
    let trusted: Vec<_> = trust_lines(&loaded).map(|(path, _)| path).collect();
    assert_eq!(trusted, ["roles/qa.md", "roles/reviewer.md"]);

    write_file(&user.path().join("pipelines/default.toml"), TWO_STAGES).unwrap();
    let cloned = load(&[(Origin::Project, user.path().into())], &|_| true);
    let trusted: Vec<_> = trust_lines(&cloned).map(|(path, _)| path).collect();
    assert_eq!(trusted, ["roles/qa.md", "pipelines/default.toml"]);
}

fn write_file(file: &Path, text: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(file.parent().unwrap())?;
    std::fs::write(file, text)
}

#[test]
fn a_trusted_file_is_known_by_the_id_that_git_gives_it() {
    let (_, line) = trust_line("roles/coder.md".into(), "its own", "hello\n").unwrap();
    assert_eq!(line, "roles/coder.md = its own (ce013625030ba8dba906f756967f9e9ca394464a)");
}
