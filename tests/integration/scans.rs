//! Scans and pictures, with the real Tesseract, and the helpers that read what the proxy cannot.

use serde_json::json;

use crate::{
    harness::{Mock, Reply, Rig, Site, assert_mentions, column, conversation, eventually, refusal, says},
    knowledge::fixture,
};

fn site_with(names: &[&str]) -> Site {
    let site = Site::empty();
    names.iter().for_each(|name| site.write(&format!("docs/{name}"), fixture(name)));
    site
}

/// What `ingest` says, on both its streams.
fn ingest(site: &Site) -> String {
    let process = site.spawn(&["ingest", "docs"]).ended_with(true);
    process.stderr() + &process.stdout()
}

fn found(site: &Site, query: &str) -> Vec<String> {
    column(&site.json(&["search", query, "--top-k", "1"]), "text")
}

#[test]
fn a_scanned_pdf_and_a_photographed_notice_are_found_and_cited() {
    let rig = Rig::at(site_with(&["regulations.pdf", "notice.jpg"]), "");
    for (question, sentence, document, page) in [
        (
            "How long may a yacht lie at the pontoon?",
            "A visiting yacht may lie at the east pontoon for 14 nights",
            "regulations.pdf",
            2,
        ),
        (
            "Until when is the fuel berth closed?",
            "The fuel berth is closed for repairs until 19 March",
            "notice.jpg",
            1,
        ),
    ] {
        let answer = rig.turn(conversation(&[question]), [says(&format!("{sentence} [1]."))]);
        let citation = &answer.report["citations"][0];
        assert_eq!((&citation["document"], &citation["page"]), (&json!(document), &json!(page)));
        assert_mentions(&citation["text"].as_str().unwrap().replace('\n', " "), &[sentence]);
        assert_eq!(answer.text, format!("{sentence} [1]."));
    }
}

#[test]
fn without_tesseract_the_message_says_how_to_get_it_and_with_it_the_files_are_read() {
    let mut site = site_with(&["regulations.pdf", "notice.jpg", "cafe.md"]);
    site.env.push(("PATH", site.path("docs").display().to_string()));
    let advice = "install Tesseract, as with `apt-get install tesseract-ocr`";
    assert_mentions(
        &ingest(&site),
        &[
            &format!("notice.jpg: a picture; {advice}"),
            "regulations.pdf: the file has pictures but no text",
            "1 skipped, 1 passed over",
        ],
    );
    site.env.pop();
    assert_mentions(&ingest(&site), &["2 documents written"]);
}

#[test]
fn a_vision_model_describes_each_picture_once_and_is_asked_again_after_a_failure() {
    let (site, model) = (site_with(&["notice.jpg"]), Mock::scripted());
    site.configure(&format!(
        "upstreams.eyes.url = '{}'\nreading.vision = {{ upstream = 'eyes', model = 'v' }}",
        model.url()
    ));
    model.script([refusal(400, "no pictures today")]);
    assert_mentions(&ingest(&site), &["1 of 1 pictures were not described: ", "no pictures today", "1 read in part"]);

    model.script([says("A white placard on a grey wall.")]);
    site.write("docs/copy.jpg", fixture("notice.jpg"));
    assert_mentions(&ingest(&site), &["2 documents written"]);
    let [request] = model.received();
    assert_mentions(
        request.last_message()["content"][0]["image_url"]["url"].as_str().unwrap(),
        &["data:image/jpeg;base64,"],
    );
    assert_eq!(found(&site, "placard"), ["A picture, as a model describes it: A white placard on a grey wall."]);
}

#[test]
fn a_document_service_gets_only_what_no_reader_can_read() {
    let page = Reply::new(200, "text/html").raw("<table><tr><th>Port<th>Fare<tr><td>Oban<td>9</table>");
    let converted = json!({"status": "success", "document": {"md_content": "Port|Fare\n-|-\nOban|9"}});
    for (kind, path, reply) in
        [("tika", "/v1/tika", page), ("docling", "/v1/v1/convert/source", Reply::json(200, &converted))]
    {
        let (site, service) = (site_with(&["cafe.docx"]), Mock::scripted());
        site.write("docs/fares.doc", "{}");
        assert_mentions(&ingest(&site), &["fares.doc: only a document service reads this type"]);
        site.configure(&format!("reading.service = {{ kind = '{kind}', url = '{}' }}", service.url()));
        service.script([refusal(503, "busy")]);
        assert_mentions(&ingest(&site), &["fares.doc: the document service failed: it answered 503"]);
        service.script([reply]);
        ingest(&site);
        assert_eq!(service.received().map(|request| request.path), [path]);
        assert_eq!(found(&site, "Oban"), ["Port: Oban; Fare: 9"]);
    }
}

#[test]
fn what_is_passed_over_or_read_in_part_is_counted_named_and_stored() {
    let site = site_with(&["cafe.pptx"]);
    for name in ["deploy.yaml", "tool.py", "film.mp4", "broken.json"] {
        site.write(&format!("docs/{name}"), "token: hunter2");
    }
    let said = [
        "deploy.yaml: source and settings files",
        "film.mp4: unsupported",
        "slide 3: hidden",
        "1 skipped, 3 passed over, 1 read in part",
    ];
    // The second run reads nothing, and knows all the same.
    (0..2).for_each(|_| assert_mentions(&ingest(&site), &said));

    let rig = Rig::at(site, "knowledge.default.include = ['*.py']");
    eventually("the script is read", || rig.site.documents() == ["cafe.pptx", "tool.py"]);
    let listing = || rig.proxy.get("/ragsplice/knowledge/default").ok();
    eventually("the lists are stored", || {
        listing()["counts"] == json!({"problems": 1, "passed_over": 2, "read_in_part": 1})
    });
    assert_eq!(column(&listing()["passed_over"], "file"), ["deploy.yaml", "film.mp4"]);
    assert_eq!(listing()["documents"][0]["warnings"], json!(["slide 3: hidden, skipped"]));
}
