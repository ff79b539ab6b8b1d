//! The questions that nobody could answer.

use serde_json::json;

use crate::harness::{
    QUESTION, Rig, assert_mentions, column, conversation, eventually, says, services::rig_with_embedder,
};

const KEYS: &str =
    "api_key = 'owner'\nkeys.app.key = 'app'\nkeys.other = {key = 'other', inspect = true, knowledge = ['x']}\n";

fn ask_in_vain(rig: &Rig, questions: &[&str]) {
    for question in questions {
        let mut fields = conversation(&[question]);
        fields["ragsplice"] = json!({"triggers": []});
        assert_eq!(rig.turn(fields, [says("The documents do not say.")]).report["outcome"], "not_found");
    }
}

#[test]
fn unanswered_questions_are_grouped_by_likeness_for_those_who_may_inspect() {
    let mut rig = Rig::new(&format!("{KEYS}keep_gaps_days = 30"));
    rig.proxy.key = Some("app");
    let taxi = ["How do I expense a taxi?", "Can I expense taxis?", "how do I expense a taxi?"];
    ask_in_vain(&rig, &[&["Is there a gym discount?"], &taxi[..], &["How do I expense a laptop?"]].concat());
    rig.turn(conversation(&[QUESTION]), [says("Leave lasts 17 weeks [1].")]);
    rig.proxy.get("/ragsplice/gaps").error(403);
    rig.proxy.key = Some("other");
    assert_eq!(rig.proxy.get("/ragsplice/gaps").ok()["data"], json!([]));

    rig.proxy.key = Some("owner");
    eventually("all are saved", || rig.proxy.get("/ragsplice/gaps").ok()["data"].as_array().unwrap().len() == 3);
    let groups = rig.proxy.get("/ragsplice/gaps").ok()["data"].take();
    assert_eq!((&groups[0]["count"], &groups[0]["also_asked"]), (&json!(3), &json!([taxi[1]])));
    assert_eq!(rig.site.json(&["gaps"]), groups);
    assert_mentions(&rig.site.run(&["gaps"]).to_lowercase(), &["3  how do i expense a taxi?", "1  is there a gym"]);
}

#[test]
fn the_embedding_model_joins_paraphrases() {
    let (rig, _embedder) = rig_with_embedder("keep_gaps_days = 1");
    ask_in_vain(&rig, &["Is lunch free?", "What does soup cost?", "Is lunch free?"]);
    eventually("the two are one group", || {
        let groups = rig.proxy.get("/ragsplice/gaps").ok()["data"].take();
        groups.as_array().unwrap().iter().any(|it| it["question"] == "Is lunch free?" && it["count"] == 3)
    });
}

#[test]
fn no_question_is_kept_unless_that_is_asked_for_and_none_past_its_time() {
    let rig = Rig::new("");
    ask_in_vain(&rig, &["Is there a gym discount?"]);
    assert_eq!(rig.proxy.get("/ragsplice/gaps").ok(), json!({"keep_days": null, "data": []}));

    let record = rusqlite::Connection::open(rig.site.path("data/record.sqlite")).unwrap();
    let rows = "(1, 'Old?', 'partial', 'm', '[]', 1, 2), (2, 'New?', 'partial', 'm', '[]', 1, 99999999999)";
    record.execute(&format!("INSERT INTO gaps VALUES {rows}"), []).unwrap();
    assert_eq!(column(&rig.site.json(&["gaps"]), "question"), ["New?"]);
    let _restarted = rig.site.serve(&[]);
    eventually("the old one is deleted", || {
        record.query_row("SELECT count(*) FROM gaps", [], |row| row.get(0)) == Ok(1)
    });
}
