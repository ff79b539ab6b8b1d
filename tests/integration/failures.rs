//! An upstream that refuses, breaks off or cannot be trusted.

use std::sync::Arc;

use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::harness::{
    FIRST_LEG, Gate, Mock, Reply, Response, Rig, SECOND_LEG, SPLICED, Site, assert_mentions, block_on, refusal, says,
    tls_provider,
};

#[test]
fn an_upstream_error_keeps_its_status_body_and_retry_after() {
    let rig = Rig::new("");
    let errors = [
        (429, "application/json", r#"{"error": {"message": "slow down", "code": 429},  "vendor": 1}"#),
        (401, "application/json", r#"{"detail": "who are you"}"#),
        (503, "text/html", "<h1>Back soon</h1>"),
    ];
    for (status, kind, body) in errors {
        for stream in [true, false] {
            rig.upstream.script([Reply::new(status, kind).header("retry-after", "7").raw(body)]);
            let response = Response::to(rig.proxy.chat(json!({"stream": stream})));
            assert_eq!((response.status, response.text.as_str()), (status, body));
            assert_eq!([&response.headers["content-type"], &response.headers["retry-after"]], [kind, "7"]);
            assert_eq!(rig.upstream.requests().len(), 1, "retrying a first leg is the client's business");
        }
    }
}

#[test]
fn a_failure_in_mid_answer_is_an_error_and_never_a_finish() {
    let rig = Rig::new("");
    let begun = || Reply::stream().text("It lasts");
    let failures = [
        (begun(), 502, "closed the stream"),
        (begun().abort(), 502, "broke off"),
        (begun().text(" [RETRIEVE: bicy").abort(), 502, "broke off"),
        (begun().raw("data: {\"choices\": [\n\n").end(), 502, "not JSON"),
        (begun().event(json!({"error": {"message": "queue full", "code": 503}})).done(), 503, "queue full"),
        (begun().event(json!({"error": {"message": "filtered"}, "choices": []})).end(), 502, "filtered"),
        (begun().finish("error").done(), 502, "error"),
    ];
    for (reply, status, cause) in failures {
        rig.upstream.script([reply.clone(), reply]);
        let (text, message) = rig.proxy.open(json!({})).failure();
        assert_eq!(text, "It lasts", "{message}");
        assert_mentions(&message, &[cause]);
        assert_mentions(&Response::to(rig.proxy.chat(json!({"stream": false}))).error(status), &[cause]);
    }
}

#[test]
fn a_success_status_without_an_answer_is_an_error() {
    let rig = Rig::new("");
    let replies = [
        Reply::stream(),
        Reply::new(200, "text/html").raw("<h1>Please sign in</h1>"),
        Reply::json(200, &json!({"error": "no such model"})),
        Reply::json(200, &json!({"code": 1001, "msg": "the key has expired"})),
    ];
    for reply in replies {
        rig.upstream.fail_with(reply);
        Response::to(rig.proxy.chat(json!({"stream": false}))).error(502);
        assert_eq!(rig.proxy.open(json!({})).failure().0, "");
    }
}

#[test]
fn a_later_leg_that_fails_before_its_first_token_is_retried_without_repeating_text() {
    let rig = Rig::new("");
    let role_only = Reply::stream().delta(json!({"role": "assistant", "content": ""}));
    for failure in [refusal(503, "busy"), refusal(429, "wait").header("retry-after", "0"), role_only.abort()] {
        assert_eq!(rig.turn(json!({}), [says(FIRST_LEG), failure, says(SECOND_LEG)]).text, SPLICED);
        let [_, failed, retried] = rig.upstream.received();
        assert_eq!(failed.body, retried.body);
    }
}

#[test]
fn a_later_leg_is_not_retried_for_ever_nor_after_its_first_token() {
    let rig = Rig::new("");
    let cases = [
        (refusal(503, "busy"), "", 4),
        (refusal(401, "revoked"), "", 2),
        (Reply::stream().text("The code is").abort(), " The code is", 2),
    ];
    for (failure, more, requests) in cases {
        rig.upstream.script([says(FIRST_LEG)]);
        rig.upstream.fail_with(failure);
        let (text, message) = rig.proxy.open(json!({})).failure();
        assert_eq!(text, format!("Leave lasts 17 weeks [1].{more}"), "{message}");
        assert_eq!(rig.upstream.requests().len(), requests, "{message}");
    }
}

#[test]
fn a_context_overflow_on_a_later_leg_sheds_passages_and_goes_on() {
    let rig = Rig::new("");
    let in_band = Reply::stream().event(json!({"error": {"message": "exceeds the context length", "code": 400}}));
    for overflow in [refusal(400, "This model's maximum context length is 512 tokens"), in_band.done()] {
        let answer = rig.turn(json!({}), [says(FIRST_LEG), overflow, says("That is all.")]);
        assert_eq!(answer.text, "Leave lasts 17 weeks [1]. That is all.");
        let [_, too_long, shorter] = rig.upstream.received().map(|request| request.prompt());
        let passages = |prompt: &str| ["Mill lasts 17", "5821"].iter().filter(|fact| prompt.contains(**fact)).count();
        assert_eq!((passages(&too_long), passages(&shorter)), (2, 1));
    }
}

#[test]
fn a_passage_that_was_shed_before_the_model_saw_it_is_not_cited() {
    let legs = [refusal(400, "the prompt is too long"), says("I would guess 17 weeks [1].")];
    let answer = Rig::new("").turn(json!({"ragsplice": {"grounding": "cite"}}), legs);
    assert_eq!((answer.text.as_str(), &answer.annotations), ("I would guess 17 weeks.", &json!(null)));
    assert_eq!(answer.documents(), [""; 0]);
}

#[test]
fn an_overflow_that_shedding_cannot_cure_reaches_the_client() {
    let rig = Rig::new("");
    let overflow = refusal(400, "the prompt is too long");
    rig.upstream.fail_with(overflow.clone());
    let response = Response::to(rig.proxy.chat(json!({"stream": false})));
    assert_eq!((response.status, response.text.into_bytes()), (400, overflow.body()));
    assert!(!rig.upstream.requests().last().unwrap().prompt().contains("17 weeks"));
}

#[test]
fn a_silent_upstream_times_out() {
    let (rig, never) = (Rig::new("upstreams.main.timeout_ms = 200"), Gate::default());
    for silent in [says("Late.").after(&never), Reply::stream().text("It lasts").wait(&never)] {
        rig.upstream.fail_with(silent);
        assert_mentions(&Response::to(rig.proxy.chat(json!({"stream": false}))).error(504), &["upstream"]);
    }
    never.await_hang_up();
}

#[test]
fn an_unreachable_upstream_is_a_bad_gateway() {
    // Bound but not listening, so that the port stays ours and refuses.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let site = Site::empty();
    let proxy = site.serve(&["--upstream", &format!("http://{}", closed.local_addr().unwrap())]);
    assert_mentions(&Response::to(proxy.chat(json!({"stream": false}))).error(502), &["cannot reach the upstream"]);
}

#[test]
fn a_redirect_is_not_followed() {
    let (rig, elsewhere) = (Rig::new(""), Mock::scripted());
    rig.upstream.script([Reply::new(307, "text/plain").header("location", &elsewhere.url())]);
    assert_mentions(&Response::to(rig.proxy.chat(json!({"stream": false}))).error(502), &["307"]);
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn an_https_upstream_works_only_once_its_certificate_is_trusted() {
    let (mut site, upstream) = (Site::with_documents(), Mock::scripted());
    let (url, certificate) = behind_tls(&upstream);
    upstream.script([says(FIRST_LEG), says(SECOND_LEG)]);
    let untrusted = Response::to(site.serve(&["--upstream", &url]).chat(json!({"stream": false})));
    assert_mentions(&untrusted.error(502), &["certificate"]);

    site.write("roots.pem", certificate);
    site.env.push(("SSL_CERT_FILE", "roots.pem".into()));
    assert_eq!(site.serve(&["--upstream", &url]).ask(json!({})).text, SPLICED);
}

/// Serves `mock` over TLS, and gives its URL and its self-signed certificate.
fn behind_tls(mock: &Mock) -> (String, String) {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(issued.signing_key.serialize_der()).unwrap();
    let config = ServerConfig::builder_with_provider(tls_provider()).with_safe_default_protocol_versions().unwrap();
    let config = config.with_no_client_auth().with_single_cert(vec![issued.cert.der().clone()], key);
    let (acceptor, plain) = (TlsAcceptor::from(Arc::new(config.unwrap())), mock.address);
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}/v1", listener.local_addr().unwrap());
    let relay = async move {
        while let Ok((socket, _)) = listener.accept().await {
            let handshake = acceptor.accept(socket);
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(plain).await?).await
            });
        }
    };
    block_on(async { drop(tokio::spawn(relay)) });
    (url, issued.cert.pem())
}
