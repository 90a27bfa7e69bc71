//! The guard's verdicts, a command to a line. `⏎` stands for a line break.

use fastrand::Rng;

use super::check_event;
use super::rules::Rules;

const REFUSED: &str = r#"
git commit -m x
git -C . push
git -c user.name=x --no-pager commit -am x
git --git-dir .git --work-tree=. push
cd sub && git push origin main
make; git merge main
false || git pull --rebase
git rebase -i HEAD~2
git cherry-pick abc
git revert HEAD
git am patch
git stash
git stash -u
git stash pop
git stash push -m list
git stash -m list
git branch -D old
git branch -rd origin/old
git branch --delete old
git branch -f main HEAD
git branch new
git tag v1
git update-ref refs/heads/main HEAD
git symbolic-ref HEAD refs/heads/main
git checkout -b other
git checkout main
git checkout -q release/1.2 --
git checkout --conflict merge main
git checkout -
git checkout $BRANCH
git checkout HEAD~2
git checkout -t origin/other
git switch main
git worktree remove ../t-2
git fetch origin main:main
git reset --hard HEAD~1
git reset --soft trunk
git reset HEAD^
git reset develop
$GIT reset HEAD~1
git reset upstream/main
/usr/bin/git push
\git push
"git" 'push'
g"i"t pu\sh
git $'push'
git \⏎  push
git pu\⏎sh
git 2>/dev/null push
true && git >log push
GIT_AUTHOR_NAME=x git commit
env -i -u X A=/b/c git push
env A="b c" git push
env -S 'git push'
command git push
sudo -u me git push
timeout -s KILL 5 nice -n 3 git push
timeout $T git push
flock /tmp/lock git push
time git push
rtk git push
rtk proxy git push
echo old | xargs -n1 git branch -D
find . -name x -exec git commit {} \;
sh -c 'git push'
bash -lc "cd $DIR && git push"
bash -euo pipefail -c 'sh -c "git push"'
eval "git push"
echo 'git push' | sh
bash <<EOF⏎git push⏎EOF
cat <<EOF | bash⏎git push⏎EOF
bash <<< 'git push'
echo $(git push)
echo "`git push`"
x=$(git stash)
cat <<EOF⏎$(git push)⏎EOF
cat <(git push)
(git push) &
{ git push; }
! git push
if true; then git push; fi
for r in a b; do git push $r; done
f() { git push; }; f
trap 'git stash pop' EXIT
git commit -m "$(cat <<'EOF'⏎It's done⏎EOF⏎)"
$GIT push
"$(which git)" commit
git $verb
git -c alias.x=push x
git ci -m x
git ship
git submodule foreach --recursive git push
/usr/lib/git-core/git-push
gh pr create --fill
glab mr merge 1
env glab -R o/r mr note 1 -m view
glab api -X PUT projects/1/merge_requests/1/merge
glab stack sync
tea pulls merge 1
tea pr --login work create
tea api -X POST repos/o/r/pulls/1/merge
gh -R o/r pr merge 1
gh pr --repo o/r close 1
gh pr comment 1 -b view
gh api -X PUT repos/o/r/pulls/1/merge
gh api --method=delete repos/o/r/git/refs/heads/x
gh api repos/o/r/pulls -f title=x
gh api graphql -f query='mutation { x }'
echo "unclosed
"#;

const ALLOWED: &str = r#"
git status --short
git -C "$DIR" diff HEAD -- src
git log --grep commit --merges
git add -A
git stash list
git stash show -p
git merge-base HEAD main
git merge-tree a b
git branch
git branch -avv
git branch --show-current
git branch --contains HEAD
git branch --list 'muster/*' --sort -committerdate
git tag -l 'v*'
git symbolic-ref --short HEAD
git worktree list
git reflog
git fetch git@example.com:o/r
git checkout -- file
git checkout .
git checkout file
git checkout main file
git checkout main -- file
git checkout --theirs file
git restore file
git reset
git reset --hard HEAD
git reset HEAD~1 -- file
git reset src/main.rs
cd src && git reset main.rs
git push --help
git help commit
git st
rtk git status
gh pr view 1 --json state
gh pr checks
glab mr view 1
glab api projects/1/pipelines
glab ci trace 7
tea pulls 1
tea pr ls
gh pr create --help
gh api repos/o/r/pulls
gh api -X GET search/issues -f q=x
gh api graphql -f query='query { viewer { login } }'
echo git push
echo "run git commit later" > notes.md
grep -rn 'git push' docs
timeout 5 grep git commit
env A=b echo git push
ls # git push
cat > notes.md <<'EOF'⏎git push⏎$(git push)⏎it's⏎EOF
cat <<EOF > a.txt && ls⏎git commit⏎EOF
python3 - <<'EOF'⏎print("git push")⏎EOF
echo 'git push' | sh script.sh
bash -c 'echo "git push"'
command -v git
"$PYTHON" -m pytest "$FILE"
eval "$(ssh-agent)"
for f in *.rs; do wc -l "$f"; done | sort -n
[[ -f a && $((1 + 2)) -gt 2 ]] && echo "${A:-b}"
cargo test 2>&1 | tail -n 20
find . -name '*.o' -exec rm {} +
awk '{print $1}' a | sed -e 's/a/b/'
sed -i s/^2$/A/ a.txt
grep -c ^a$ a.txt && sed s,b$,c, a.txt
"#;

fn verdict(script: &str) -> Result<(), String> {
    let aliases = [("ci", "commit -v"), ("ship", "!git add -A && git push"), ("st", "status")];
    let git_alias = |name: &str| aliases.iter().find(|(alias, _)| *alias == name).map(|(_, text)| text.to_string());
    let is_commit = |word: &str| ["develop", "upstream/main"].contains(&word);
    Rules { git_alias: &git_alias, is_only_file: &|word| word == "file", is_commit: &is_commit }
        .script(&script.replace('⏎', "\n"), 0)
}

#[test]
fn writes_are_refused_in_their_usual_spellings() {
    let passed: Vec<_> = REFUSED.trim().lines().filter(|line| verdict(line).is_ok()).collect();
    assert_eq!(passed, [""; 0]);
}

#[test]
fn reading_and_mentioning_are_allowed() {
    let refused: Vec<_> = ALLOWED.lines().filter(|line| verdict(line).is_err()).collect();
    assert_eq!(refused, [""; 0]);
}

#[test]
fn a_refusal_says_what_to_do_instead() {
    assert!(verdict("git push").unwrap_err().contains("finish with the `report` tool"));
    assert!(verdict("git stash").unwrap_err().contains("git show HEAD:PATH"));
}

#[test]
fn what_cannot_be_read_is_refused() {
    for event in ["", "junk", "{}", r#"{"tool_input":{"command":7}}"#] {
        assert!(check_event(event.as_bytes()).is_err(), "{event}");
    }
    assert_eq!(check_event(br#"{"tool_input":{"command":"ls"}}"#.as_slice()), Ok(()));
    assert!(verdict(&format!("{}ls", "env ".repeat(100))).is_err());
    assert!(verdict(&format!("{}git push{}", "( ".repeat(20_000), " )".repeat(20_000))).is_err());
}

#[test]
fn nothing_before_a_push_hides_it() {
    for line in ALLOWED.lines() {
        assert!(verdict(&format!("{line}⏎git push")).is_err(), "{line}");
    }
}

const SEEDS: u64 = 1500;

/// Puts a command where a shell still runs it.
fn disguise(command: &str, rng: &mut Rng) -> String {
    let quoted = shell_words::quote(command);
    let harmless = rng.choice(["ls", "git status", "echo 'git push'", "x=1", "cargo test 2>&1 | tail"]).unwrap();
    match rng.u8(..13) {
        0 => format!("{harmless} && {command}"),
        1 => format!("{command}; {harmless}"),
        2 => format!("{harmless}\n{command}"),
        3 => format!("( {command} )"),
        4 => format!("{{ {command}; }} >log"),
        5 => format!("echo \"$( {command} )\""),
        6 => format!("if {harmless}; then {command}; fi"),
        7 => format!("for x in a b; do {command}; done"),
        8 => format!("{} -c {quoted}", rng.choice(["sh", "/bin/bash -e", "zsh"]).unwrap()),
        9 => format!("eval {quoted}"),
        10 => {
            format!("{} sh -c {quoted}", rng.choice(["env A=b", "timeout 5", "nice -n 3", "xargs", "nohup"]).unwrap())
        }
        11 => format!("bash <<< {quoted}"),
        _ => format!("f() {{ {command}; }}; f"),
    }
}

#[test]
fn no_nesting_changes_a_verdict() {
    // These would swallow what follows them on their line, or end it.
    let stands_alone = |line: &&str| !line.contains(['⏎', '#']) && !line.ends_with('&') && !line.contains("unclosed");
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let allowed = rng.bool();
        let lines: Vec<_> = if allowed { ALLOWED } else { REFUSED }.trim().lines().filter(stands_alone).collect();
        let command = rng.choice(lines).unwrap().to_owned();
        let script = (0..rng.u8(1..4)).fold(command, |inner, _| disguise(&inner, rng));
        assert_eq!(verdict(&script).is_ok(), allowed, "seed {seed}: {script}\n{:?}", verdict(&script));
    }
}

#[test]
fn any_text_gets_a_verdict_and_none_hides_a_push_before_it() {
    let words: Vec<_> = REFUSED.split_whitespace().chain(ALLOWED.split_whitespace()).collect();
    let signs =
        ["'", "\"", "$'", "$(", "${", ")", "}", "`", "\\", "<<", "|", "&", ";", "\n", "é", "\u{fffc}", "\0", " "];
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let piece = |_| {
            if rng.bool() { format!("{} ", rng.choice(&words).unwrap()) } else { rng.choice(signs).unwrap().into() }
        };
        let text: String = (0..seed % 12).map(piece).collect();
        let verdicts = std::panic::catch_unwind(|| (verdict(&text), verdict(&format!("git push\n{text}"))));
        assert!(matches!(verdicts, Ok((_, Err(_)))), "seed {seed}: {text:?}");
    }
}
