//! Where settings come from, and what a mistake in them says.

use serde_json::json;

use crate::harness::{Mock, Response, Site, assert_mentions, says};

#[test]
fn an_upstream_and_a_folder_are_all_that_serve_needs() {
    let (mut site, upstream) = (Site::with_documents(), Mock::answering(|_| says("Hello.")));
    site.env.clear();
    let bare_host = format!("http://{}", upstream.address);
    let proxy = site.serve(&["--upstream", &bare_host, "--docs", "docs", "--embedding", "none"]);
    assert_eq!(proxy.ask(json!({"model": "org/any:7b"})).documents(), ["leave.md"]);
    let [request] = upstream.received();
    assert_eq!((request.path.as_str(), &request.body["model"]), ("/v1/chat/completions", &json!("org/any:7b")));
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let (mut site, upstream) = (Site::empty(), Mock::answering(|_| says("Hello.")));
    site.configure(&format!("upstreams.main = {{url = '{}', api_key = 'file'}}", upstream.url()));
    let key_sent = |site: &Site, args: &[&str]| {
        Response::to(site.serve(args).chat(json!({"stream": false}))).ok();
        upstream.requests().pop().unwrap().headers["authorization"].clone()
    };
    // An empty variable is an unset one.
    site.env.push(("RAGSPLICE_QDRANT_URL", String::new()));
    assert_eq!(key_sent(&site, &[]), "Bearer file");
    site.env.push(("RAGSPLICE_UPSTREAM_KEY", "variable".into()));
    assert_eq!(key_sent(&site, &[]), "Bearer variable");
    assert_eq!(key_sent(&site, &["--upstream-key", "flag"]), "Bearer flag");
}

#[test]
fn a_mistake_in_the_file_names_the_file_the_key_and_the_fix() {
    let (site, upstream) = (Site::empty(), Mock::scripted());
    let mistakes = [
        ("listen = ", "ragsplice.toml:9", "not valid TOML"),
        ("limits.hold_byte = 1", "limits.hold_byte", "`hold_bytes`"),
        ("limits.event_bytes = 'large'", "limits.event_bytes", "expected"),
        ("limits.keep_alive_ms = 0", "limits.keep_alive_ms", "above 0"),
        ("profiles.hr.upfront = 'often'", "profiles.hr.upfront", "`always`"),
        ("profiles.hr.upstream = 'absent'", "profiles.hr.upstream", "add [upstreams.absent]"),
        ("profiles.hr.confidence.threshold = 7.0", "profiles.hr.confidence.threshold", "0 to 1"),
        ("knowledge.'a/b'.paths = []", "knowledge.a/b", "letters"),
        ("knowledge.hr.paths = ['typo']", "knowledge.hr.paths", "correct the path"),
        ("api_key = {env = 'RAGSPLICE_UNSET'}", "api_key", "RAGSPLICE_UNSET is not set"),
    ];
    for (line, key, fix) in mistakes {
        site.configure(line);
        let complaint = site.fail(&["serve", "--listen", "127.0.0.1:0", "--upstream", &upstream.url()]);
        assert_mentions(&complaint, &["ragsplice.toml", key, fix]);
    }
}

#[test]
fn a_mistake_on_the_command_line_names_the_flag_or_the_file() {
    let (site, upstream) = (Site::empty(), Mock::scripted());
    let (url, taken) = (upstream.url(), upstream.address.to_string());
    let mistakes: [(&[&str], &str); 5] = [
        (&["--listen", "127.0.0.1:0"], "--upstream"),
        (&["--listen", "127.0.0.1:0", "--config", "absent.toml"], "absent.toml"),
        (&["--listen", "127.0.0.1:0", "--upstream", &url, "--docs", "absent"], "--docs absent"),
        (&["--listen", &taken, "--upstream", &url], "--listen"),
        (&["--listen", "0.0.0.0:0", "--upstream", &url], "--api-key"),
    ];
    for (args, hint) in mistakes {
        assert_mentions(&site.fail(&[&["serve"], args].concat()), &[hint]);
    }
}
