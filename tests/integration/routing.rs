//! Each query goes to the knowledge bases that are likely to hold its answer.

use serde_json::{Value, json};

use crate::harness::{Mock, QUESTION, Reply, Rig, Site, says};

/// The usual documents in `default`, and two more knowledge bases.
fn three_bases(settings: &str) -> Rig {
    let site = Site::with_documents();
    site.write("fleet/heron.md", "# Grey Heron\n\nThe Grey Heron ferry sails to Oban hourly.");
    site.write("desk/printer.md", "# Printer\n\nPrinter toner is kept in room 12.");
    let bases = "knowledge.fleet.paths = ['fleet']\nknowledge.desk.paths = ['desk']";
    Rig::at(site, &format!("{bases}\nprofiles.m.knowledge = ['default', 'fleet', 'desk']\n{settings}"))
}

fn all() -> Value {
    json!(["default", "fleet", "desk"])
}

#[test]
fn each_search_of_a_turn_goes_where_its_words_are() {
    let rig = three_bases("");
    let answer = rig.turn(json!({}), [says("[RETRIEVE: Grey Heron ferry]"), says("Hourly [2].")]);
    assert_eq!(answer.documents(), ["leave.md", "heron.md"]);
    assert_eq!(
        [answer.searched(), &answer.report["retrievals"][1]["knowledge"]],
        [&json!(["default"]), &json!(["fleet"])]
    );
    assert_eq!(rig.look_up("ferry toner").searched(), &json!(["fleet", "desk"]));
}

#[test]
fn all_are_searched_when_the_router_is_unsure_or_off() {
    assert_eq!(three_bases("").look_up("zebra giraffe okapi toner").searched(), &all());
    assert_eq!(three_bases("profiles.m.route = false").look_up(QUESTION).searched(), &all());
}

#[test]
fn a_description_from_the_settings_or_the_api_brings_its_base_in() {
    let rig = three_bases("knowledge.desk.description = 'Forms for parental leave'");
    assert_eq!(rig.look_up(QUESTION).searched(), &json!(["default", "desk"]));
    assert_eq!(rig.look_up("bicycle shed").searched(), &json!(["default"]));
    rig.proxy.post("/v1/vector_stores/fleet", json!({"description": "Bicycle racks on board"})).ok();
    assert_eq!(rig.look_up("bicycle shed").searched(), &json!(["default", "fleet"]));
}

#[test]
fn all_are_searched_when_the_chosen_ones_have_nothing_relevant() {
    let rig = three_bases("knowledge.fleet.description = 'zebra giraffe'");
    let answer = rig.look_up("zebra giraffe");
    assert_eq!((answer.searched(), answer.documents()), (&all(), vec![]));
}

#[test]
fn a_described_source_is_asked_only_when_it_fits_or_nothing_else_does_and_never_twice() {
    let record = json!({"content": "Pension contributions are 6 percent.", "title": "Pensions"});
    let source = Mock::answering(move |_| Reply::json(200, &json!({"records": [record]})));
    let rig = Rig::new(&format!(
        "profiles.m.knowledge = ['default', 'pay']\n[sources.pay]\nkind = 'external'\nurl = '{}'\nid = 'p'
        timeout_ms = 300000\ndescription = 'Salaries, pension and canteen vouchers'",
        source.url()
    ));
    let cases = [
        (QUESTION, json!(["default"]), json!(["leave.md"]), 0),
        ("pension contributions", json!(["pay"]), json!(["Pensions"]), 1),
        ("contributions percent", json!(["default", "pay"]), json!(["Pensions"]), 1),
        ("salaries", json!(["default", "pay"]), json!([]), 1),
    ];
    for (query, searched, documents, calls) in cases {
        source.script([]);
        let answer = rig.look_up(query);
        let outcome = (answer.searched(), json!(answer.documents()), source.requests().len());
        assert_eq!(outcome, (&searched, documents, calls), "{query}");
    }
}

#[test]
fn a_knowledge_base_that_the_request_names_is_never_dropped() {
    let named = json!({"ragsplice": {"knowledge": ["default", "desk"]}});
    assert_eq!(three_bases("").turn(named, [says("Noted.")]).searched(), &json!(["default", "desk"]));
}
