//! Links that open: to where a folder is published, or signed, to the proxy's own copy.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Response, Rig, assert_lacks, assert_mentions, conversation, eventually, http_client, says};

const KILN: &str =
    "# Kilns\n\nAn overview.\n\n## Firing & cooling\n\nThe kiln cools for 9 hours. Keep <b>out</b>, `<script>`.";

fn link(rig: &Rig) -> String {
    let answer = rig.turn(conversation(&["How long does the kiln cool?"]), [says("The kiln cools for 9 hours [1].")]);
    answer.annotations[0]["url_citation"]["url"].as_str().unwrap().into()
}

fn open(link: &str) -> Response {
    Response::to(http_client().get(link).header("accept", "text/html,*/*"))
}

#[test]
fn a_published_folder_is_linked_down_to_the_section_and_the_quote() {
    let place = "#firing--cooling:~:text=The%20kiln%20cools%20for%209%20hours%2E";
    for (file, extension, path) in
        [("a b/kiln.md", "", "a%20b/kiln.md"), ("kiln.md", ".html", "kiln.html"), ("a/index.md", "/", "a/")]
    {
        let extension =
            Some(extension).filter(|it| !it.is_empty()).map(|it| format!("knowledge.default.link_extension = '{it}'"));
        let settings =
            format!("knowledge.default.base_url = 'https://wiki.test/mill'\n{}", extension.unwrap_or_default());
        assert_eq!(link(&Rig::holding(&[(file, KILN)], &settings)), format!("https://wiki.test/mill/{path}{place}"));
    }
}

#[test]
fn an_upload_is_not_published_and_a_pdf_is_linked_at_its_page() {
    let rig = Rig::new("knowledge.default.base_url = 'https://wiki.test/'");
    rig.proxy.settled(&rig.proxy.attach("cafe.pdf", include_bytes!("../fixtures/formats/cafe.pdf")));
    let found = rig.proxy.post("/v1/vector_stores/default/search", json!({"query": "cafe.pdf"})).ok();
    let best = &found["data"][0]["ragsplice"];
    assert_eq!(best["uri"], format!("{}/documents/default/cafe.pdf#page={}", rig.proxy.origin, best["page"]));
}

#[test]
fn a_signed_link_opens_one_document_without_a_key_until_its_readers_change() {
    let mut rig = Rig::holding(&[("kiln.md", KILN)], "api_key = 'owner'");
    rig.proxy.key = Some("owner");
    let link = link(&rig);
    let page = open(&link);
    assert_eq!((page.status, &page.headers["referrer-policy"]), (200, &"no-referrer".parse().unwrap()));
    assert_mentions(&page.text, &["id='firing--cooling'", "The kiln cools for 9 hours.", "&lt;script&gt;"]);
    assert_lacks(&page.text, &["<script"]);

    open(&link.replace("kiln.md", "leave.md")).error(403);
    open(&link.replace("expires=", "expires=9")).error(403);
    open(link.split('?').next().unwrap()).error(401);
    let query = link.split(['?', '#']).nth(1).unwrap();
    open(&format!("{}/ragsplice/knowledge/default?{query}", rig.proxy.origin)).error(401);

    rig.site.write("docs/kiln.md", format!("---\nragsplice_readers: ann\n---\n{KILN}"));
    eventually("the link no longer opens", || open(&link).status == 403);
}

#[test]
fn a_signed_link_expires() {
    let mut rig = Rig::holding(&[("kiln.md", KILN)], "api_key = 'owner'\nlimits.link_ms = 1000");
    rig.proxy.key = Some("owner");
    let link = link(&rig);
    eventually("the link has expired", || open(&link).status != 200);
    assert_mentions(&open(&link).error(403), &["expired"]);
}

#[test]
fn only_the_pages_of_a_named_origin_may_call() {
    let rig = Rig::new("cors_origins = ['https://app.test']");
    let from = |method, origin| {
        let request = rig.proxy.request(method, "/ragsplice/status").header("origin", origin);
        let response = Response::to(request.header("access-control-request-method", "GET"));
        (response.status, response.headers.contains_key("access-control-allow-origin"))
    };
    assert_eq!([Method::OPTIONS, Method::GET].map(|method| from(method, "https://app.test")), [(200, true); 2]);
    assert_eq!(
        [Method::OPTIONS, Method::GET].map(|method| from(method, "https://app.test.evil")),
        [(200, false), (403, false)]
    );
    assert_mentions(&rig.site.fail(&["serve", "--cors-origin", "*"]), &["without a key"]);
    assert_mentions(&rig.site.fail(&["serve", "--cors-origin", "app.test/chat"]), &["with no path"]);
}
