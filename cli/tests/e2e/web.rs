//! The web pages, in Chromium at the size of a phone, and their guards.

use muster_kit::step::{bash, report, say, tool};
use muster_kit::{Browser, json, own_loopback};

use super::shell_team::{rework, run_task, shell_team};
use super::*;

const HOSTILE: &str = "<img src=x onerror=window.ran=1><script>window.ran=1</script>";

/// Gives their address.
fn serve(world: &World) -> String {
    let address = format!("{}:7420", own_loopback());
    world.muster_json(&["config", "set", "web.listen", &address]);
    format!("http://{address}")
}

fn link(world: &World) -> String {
    text(&world.muster_json(&["web", "pair", "phone"])["url"]).into()
}

fn paired(world: &World) -> Browser {
    let browser = Browser::start(world);
    browser.open(&link(world));
    browser.see("Inbox");
    browser
}

/// A POST if there is a form. Gives the status, the cookie that was set, and the body.
fn call(url: &str, headers: &[(&str, &str)], form: Option<&str>) -> (u16, String, String) {
    let request = ureq::http::Request::builder().method(if form.is_some() { "POST" } else { "GET" }).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let request = request.header("content-type", "application/x-www-form-urlencoded").body(form.unwrap_or_default());
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    let mut response = ureq::Agent::from(config.build()).run(request.unwrap()).unwrap();
    let cookie = response.headers().get("set-cookie").map_or("", |it| it.to_str().unwrap()).to_owned();
    (response.status().as_u16(), cookie, response.body_mut().read_to_string().unwrap())
}

fn form_token(page: &str) -> &str {
    &page.split_once(r#"name="token" value=""#).unwrap().1[..64]
}

#[test]
fn a_change_is_read_sent_back_and_approved_and_no_ok_reaches_one_that_was_not_shown() {
    let world = &shell_team(builder().without_claude());
    let site = serve(world);
    let browser = paired(world);
    browser.see("There is no project yet");
    run_task(world, &format!("echo '{HOSTILE}' > '<b>one'; printf 'a\\342\\200\\256b\\n' >> stats.sh"));
    let description = format!("{HOSTILE} [a link](javascript:window.ran=1) **bold**");
    world.muster_json(&["task", "edit", "T-1", "--title", HOSTILE, "--description", &description]);
    browser.see("Ready to commit");
    browser.see(HOSTILE);
    browser.screenshot("inbox");
    browser.tap("T-1");
    browser.see("The tests pass");
    browser.tap("Description");
    browser.see("a link bold");
    assert_says(&browser.text(), &[HOSTILE, "<b>one", HOSTILE, r"a\u{202e}b", "Your OK is for tree"]);
    assert_eq!(
        browser.evaluate("[window.ran, document.querySelector('main :is(img, script, [href^=java])')]"),
        json!([null, null])
    );
    browser.screenshot("task");

    // The page is not told of the new change until the form has left it.
    let old_form = browser
        .evaluate("new URLSearchParams(new FormData(document.querySelector('#decision form'))) + '&goal=open_pr'");
    browser.fill("What should change", "Half a thought");
    rework(world, "T-1", "echo 'Written after the look' > two");
    browser.see("no longer the one on screen");
    assert!(!browser.text().contains("Your OK") && !browser.text().contains("after the look"));
    browser.screenshot("outdated");
    browser.open(text(&browser.evaluate("location.href")));
    browser.see("no longer the one on screen");
    let key = browser.evaluate("localStorage.getItem('key')");
    let (cookies, forms) = (browser.cookies(), format!("{site}/w/stats-1"));
    for form in [text(&old_form).to_owned(), text(&old_form).replace("&seen=", "&unseen=")] {
        assert_eq!(call(&forms, &[("cookie", &cookies), ("muster-key", text(&key))], Some(&form)).0, 409);
    }
    assert_eq!(call(&forms, &[("cookie", &cookies)], Some(text(&old_form))).0, 401, "a cookie alone was enough");
    assert_eq!(world.task("T-1")["approval"], Value::Null);

    browser.tap("Show the new one");
    browser.see("Written after the look");
    browser.tap("Send back");
    wait_until("a third coder", || (world.agy_inputs_of("coder").len() == 3).then_some(()));
    assert_says(&world.agy_inputs_of("coder")[2], &["Half a thought"]);
    wait_for_user(world, "T-1", "to_commit");
    browser.open(&format!("{site}/w/stats-1/task/T-1"));
    browser.tap("Commit, push and open PR");
    wait_for_user(world, "T-1", "to_merge");
    assert_says(&log(world, "T-1"), &["device_phone-1: OK to commit, push"]);
    browser.see("Ready to merge");
    browser.tap("Summary");
    browser.see("Ready to ship");
    browser.screenshot("summary");

    assert_says(&world.muster(&["web", "devices"]).ok().stdout, &["phone-1"]);
    world.muster_json(&["web", "revoke", "Phone 1"]);
    browser.see("not paired");
    browser.screenshot("revoked");
    browser.fill("Link", &link(world));
    browser.tap("Pair");
    browser.see("Ready to merge");
    world.muster_json(&["web", "revoke", "phone-2"]);
    world.muster(&["hub", "stop"]).ok();
    assert_eq!(world.muster_json(&["web", "devices"]), json!([]));
    assert_eq!(call(&site, &[("cookie", &cookies)], None).0, 401);
}

#[test]
fn a_phone_answers_chats_queues_and_pauses_and_keeps_its_words_over_a_cut_connection() {
    let world = &scripted(builder().config("[team.skills.coder]\npermission_mode = 'manual'"));
    let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}]);
    let question = json!({"questions": [{"question": "Which colour?", "header": "Colour", "options": options, "multiSelect": false}]});
    world.model.script(
        "coder",
        [bash("touch first"), tool("AskUserQuestion", question), report("blocked", "Which **shade**?")],
    );
    world.model.script("coordinator", [say(format!("All is **well** with T-1. {HOSTILE}"))]);
    let site = serve(world);
    queue_briefed(world, "Touch files");
    let browser = paired(world);
    browser.see("Allow Bash: touch first");
    browser.tap("T-1");
    browser.see("asks to use Bash");
    browser.screenshot("permission");
    browser.tap("Allow");
    browser.see("Inbox (1)");
    browser.see("Which colour?");
    browser.tap("T-1");
    browser.tap("Blue");
    browser.screenshot("question");
    browser.open(text(&browser.evaluate("location.href")));
    browser.tap("Answer");
    browser.see("Which shade?");
    assert_says(&world.model.conversations_of("coder")[0].tool_results()[1].text, &["Blue"]);

    browser.open(&format!("{site}/w/stats-1/chat"));
    browser.fill("Message", "How is");
    world.muster(&["hub", "stop"]).ok();
    browser.see("No connection");
    browser.tap("Send");
    browser.see("What you type");
    world.muster(&["hub", "start"]).ok();
    browser.open(&format!("{site}/w/stats-1/chat"));
    browser.fill("Message", " it going?");
    world.muster(&["hub", "stop"]).ok();
    browser.see("No connection");
    world.muster(&["hub", "start"]).ok();
    browser.see_no("No connection");
    browser.tap("Send");
    browser.see(&format!("All is well with T-1. {HOSTILE}"));
    assert_eq!(browser.text().matches("How is it going?").count(), 1);
    assert_eq!(browser.evaluate("[window.ran, document.querySelector('textarea').value]"), json!([null, ""]));
    browser.screenshot("chat");

    browser.tap("Team");
    browser.tap("Pause");
    browser.see("The team is paused");
    browser.fill("Budget in dollars", "12,5");
    browser.tap("Go away");
    browser.see("with no comma");
    browser.evaluate("document.querySelector('[name=budget]').value = '12.5'");
    browser.tap("Go away");
    browser.see("on a budget of $12.50");
    browser.see("Coder");
    browser.screenshot("team");
    browser.tap("Board");
    browser.tap("New task");
    browser.fill("Title", "From the train");
    browser.tap("Add and queue");
    browser.see("T-2 From the train");
    browser.screenshot("board");
    assert_eq!(world.task("T-2")["column"], "queue");
}

#[test]
fn nothing_answers_without_a_device_or_from_another_site_and_no_agent_can_pair() {
    let world = &shell_team(builder().without_claude());
    assert_says(&world.muster(&["web", "pair"]).stderr, &["are off", "web.listen"]);
    world.muster_json(&["config", "set", "web.listen", "0.0.0.0:7420"]);
    assert_says(&world.muster(&["web", "pair"]).stderr, &["needs TLS"]);
    assert_says(&world.muster(&["doctor"]).stdout, &["Web pages: warning", "needs TLS"]);
    let site = serve(world);
    world.add_config("[notify]\nntfy_url = 'http://127.0.0.1:1/made-up-topic'");
    run_task(world, "muster web pair > said 2>&1 || muster config show >> said");
    let said = world.read(shell_team::worktree(&world.task("T-1")).join("said"));
    assert!(said.contains("Only the user may pair") && !said.contains("made-up-topic"), "{said}");
    for path in ["/", "/live", "/page.js", "/w/stats-1", "/w/stats-1/task/T-1", "/nowhere"] {
        assert_eq!(call(&format!("{site}{path}"), &[], None).0, 401, "{path}");
    }

    let once = link(world);
    assert_eq!(call(&once, &[("host", "other.example")], None).0, 403);
    let (status, cookie, _) = call(&once, &[], None);
    assert_eq!([status, call(&once, &[], None).0], [303, 403]);
    assert_says(&cookie, &["HttpOnly", "SameSite"]);
    let (cookie, board) = (("cookie", cookie.split(';').next().unwrap()), format!("{site}/w/stats-1"));
    assert!(!world.read(world.data_dir().join("devices.json")).contains(cookie.1.split_once('=').unwrap().1));
    let token = format!("token={}&", form_token(&call(&board, &[cookie], None).2));
    let create = format!("{token}do=create&title=Once&priority=normal");
    assert_eq!(call(&board, &[cookie], Some(&create.replace(&token, ""))).0, 403);
    assert_eq!(call(&board, &[cookie, ("origin", &site.replace("7420", "7421"))], Some(&create)).0, 403);
    for _ in 0..2 {
        assert_eq!(call(&board, &[cookie, ("origin", &site), ("muster-once", "1")], Some(&create)).0, 303);
    }
    assert_eq!(items(world.muster_json(&["task", "list"])).len(), 2);
    for unnamed in ["do=approve&goal=merge", "do=approve&goal=land", "do=accept_plan", "do=to_merge"] {
        assert_eq!(call(&board, &[cookie], Some(&format!("{token}key=T-1&{unnamed}"))).0, 403, "{unnamed}");
    }

    let as_if_drawn = format!("{board}/task/T-1?tree={}&last_step=merge", text(&world.task("T-1")["change"]["tree"]));
    assert_says(&call(&as_if_drawn, &[cookie], None).2, &["Only the user may pair", "Your OK is for"]);

    let tries: Vec<_> = (0..10).map(|number| call(&format!("{site}/pair/{number}"), &[], None).0).collect();
    assert_eq!([tries[0], call(&link(world), &[], None).0, call(&site, &[cookie], None).0], [403, 429, 200]);
}

#[test]
fn with_a_certificate_the_pages_are_served_over_tls() {
    let (world, address) = (&builder().without_claude().build(), own_loopback());
    world.link_system_tool("openssl");
    world.sh(&format!(
        "cd; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=hub \
         -addext subjectAltName=IP:{address}"
    ));
    world.add_config(&format!("[web]\nlisten = '{address}:7420'\ntls_cert = '~/cert.pem'\ntls_key = '~/key.pem'"));
    let link = link(world);
    let (site, code) = link.strip_prefix("https://").unwrap().split_once('/').unwrap();
    let answer = world.sh(&format!(
        r"printf 'GET /{code} HTTP/1.1\r\nHost: {site}\r\nConnection: close\r\n\r\n' |
          openssl s_client -quiet -verify_return_error -CAfile ~/cert.pem -connect {site} || true"
    ));
    assert_says(&answer, &["303", "HttpOnly; SameSite=Lax; Secure"]);
}

#[test]
fn the_team_page_shows_each_machine_and_its_task() {
    let hub = &super::machines::shell_hub("");
    let _machine = super::machines::shell_machine(hub, "build-box", "sleep 600");
    let key = queue_briefed(hub, "Write two files");
    hub.wait_task(&key, |task| task["worker"].is_string() && task["machine"].is_string());
    serve(hub);
    let browser = paired(hub);
    browser.tap("Team");
    browser.see("build-box");
    assert_says(&browser.text(), &["1 of 1", "Antigravity", "T-1"]);
    browser.screenshot("machines");
}
