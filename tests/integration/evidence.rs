//! How much reaches the prompt, in what order, and what the model is told of it.

use serde_json::json;

use crate::harness::{
    Answer, Reply, Rig, Site, assert_in_order, assert_lacks, assert_mentions, conversation, eventually, says,
};

/// Forty short pages that all have the word "ferry", and little else in common.
fn fleet(settings: &str) -> Rig {
    let site = Site::with_documents();
    for n in 0..40 {
        let words: String = (0..40).map(|word| format!(" w{n}x{word}")).collect();
        site.write(&format!("docs/boat-{n}.md"), format!("# Boat {n}\n\nA ferry with{words}."));
    }
    Rig::at(site, settings)
}

fn characters(answer: &Answer) -> usize {
    answer.report["citations"].as_array().unwrap().iter().map(|cited| cited["text"].as_str().unwrap().len()).sum()
}

#[test]
fn the_up_front_search_fills_its_budget_and_top_k_still_counts_passages() {
    let rig = fleet("profiles = {m = {}, small.evidence_tokens = 400, counted.top_k = 3}");
    let ask = |model: &str| {
        rig.turn(json!({"model": model, "messages": conversation(&["ferry"])["messages"]}), [says("Yes.")])
    };
    assert!((4800..7200).contains(&characters(&ask("m"))));
    assert!((900..1600).contains(&characters(&ask("small"))));
    assert_eq!(ask("counted").documents().len(), 3);
}

#[test]
fn a_weak_match_is_kept_unless_a_gate_is_set_and_an_unrelated_request_gets_little() {
    let vague = "Could my nephew borrow the shed key tonight?";
    assert_eq!(Rig::new("").look_up(vague).documents(), ["shed.md"]);
    assert_eq!(Rig::new("search.min_relevance = 0.4").look_up(vague).documents(), [""; 0]);
    let unrelated = "Compose twelve limericks where pirates, parrots, dragons, wizards, goblins argue aboard a ferry";
    assert_eq!(fleet("").look_up(unrelated).documents().len(), 2);
}

#[test]
fn a_tag_gets_what_the_prompt_lacks() {
    let rig = fleet("profiles.m.top_k = 3");
    let answer = rig.turn(conversation(&["ferry"]), [says("[RETRIEVE: a ferry]"), says("Yes.")]);
    let mut documents = answer.documents();
    documents.sort();
    documents.dedup();
    assert_eq!(documents.len(), 5, "three up front, and two more");
}

#[test]
fn a_doubt_costs_no_leg_when_the_prompt_has_the_best_match() {
    let form = ("form.md", "# Forms\n\nParental leave needs a form, as does everything else.");
    let rig = Rig::holding(&[form], "profiles.m.top_k = 1");
    let unsure = Reply::stream().scored("Parental leave lasts", 0.99).scored(" 17", 0.1).scored(" weeks.", 0.99).end();
    let answer = rig.turn(json!({"ragsplice": {"grounding": "off"}}), [unsure]);
    assert_eq!((answer.triggers(), &answer.report["legs"]), (vec!["upfront".into(), "confidence".into()], &json!(1)));
}

#[test]
fn the_model_is_told_when_nothing_is_found_and_may_say_so() {
    let rig = Rig::new("");
    assert_mentions(&rig.prompt_for(&["mileage rate"]), &["found nothing", "documents do not cover"]);
    rig.turn(json!({}), [says("The rate is [RETRIEVE: mileage rate]"), says("not covered.")]);
    let told = rig.upstream.received::<2>()[1].last_message()["content"].to_string();
    assert_mentions(&told, &["documents do not cover it, even in mid-sentence"]);
}

#[test]
fn no_prompt_has_a_marker_or_a_sample_answer_to_copy() {
    let rig = Rig::new("");
    for upfront in ["always", "never"] {
        rig.turn(json!({"ragsplice": {"upfront": upfront}}), [says("[RETRIEVE: shed code]"), says("5821.")]);
        assert_lacks(&rig.upstream.received::<2>()[1].prompt(), &["[1]", "Answer:", "passage"]);
    }
}

#[test]
fn of_two_editions_the_current_one_comes_first_and_each_shows_what_it_is() {
    let page = |matter: &str, euros| {
        format!("---\n{matter}\n---\n# Travel\n\n## Meals\n\nThe daily meal allowance is {euros} euros.")
    };
    let (old, new) = (page("status: superseded\nupdated: 2022-01-05", 40), page("updated: 2026-03-01", 65));
    let rig = Rig::holding(&[("a.md", &old), ("b.md", &new)], "");
    let prompt = rig.prompt_for(&["meal allowance"]);
    assert_in_order(&prompt, &["file=\"b.md\" date=\"2026-03-01\"", "65 euros", "status=\"superseded\"", "40 euros"]);
    assert_in_order(&rig.prompt_for(&["meal allowance in 2022"]), &["40 euros", "65 euros"]);
}

#[test]
fn a_match_in_an_archived_page_brings_its_reworded_successor() {
    let old = ("archive/perks.md", "# Perks\n\n## Time off\n\nYou get 18 days of PTO.");
    let rig = Rig::holding(&[old, ("perks.md", "# Perks\n\n## Time off\n\nEveryone has 20 days of vacation.")], "");
    assert_in_order(&rig.prompt_for(&["pto"]), &["20 days", "18 days"]);
}

#[test]
fn a_replaced_passage_never_takes_the_room_of_a_current_one() {
    let old = ("archive/perks.md", "# Perks\n\n## Time off\n\nPTO is 18 days. PTO is booked by mail.");
    let new = ("perks.md", "# Perks\n\n## Time off\n\nEveryone has 20 days of vacation.");
    let exit = format!("# Leaving\n\n{}Unused PTO is paid out.", "Hand in your keys and your badge. ".repeat(12));
    let rig = Rig::holding(&[old, new, ("exit.md", &exit)], "profiles.m.top_k = 2");
    assert_eq!(rig.look_up("pto").documents(), ["perks.md", "exit.md"]);
}

#[test]
fn copies_and_near_copies_do_not_fill_the_prompt() {
    let site = Site::with_documents();
    for n in 0..12 {
        let text = "# Parking\n\nParking permits are issued at the front desk to anyone who works on the site, in week";
        site.write(&format!("docs/copy-{n}.md"), format!("{text} {}.", n / 2));
    }
    site.write(
        "docs/visitors.md",
        "# Visitors\n\nGuests who drive in from far away need no permits, and use bay nine.",
    );
    let documents = Rig::at(site, "").look_up("parking permits").documents();
    assert_eq!((documents.len(), documents[1].as_str()), (4, "visitors.md"));
}

#[test]
fn excluded_files_are_left_out_and_removed() {
    let site = Site::with_documents();
    site.write("docs/hr/drafts/plan.md", "A plan.");
    site.run(&["ingest", "docs"]);
    site.configure("knowledge.default.exclude = ['drafts/', 's*.md']");
    assert_mentions(&site.run(&["ingest", "docs"]), &["2 removed"]);

    let rig = Rig::at(site, "knowledge.default.exclude = ['drafts/', 's*.md']");
    rig.site.write("docs/zoo.md", "A zoo.");
    eventually("the watcher has synced", || rig.site.documents() == ["annual.md", "canteen.md", "leave.md", "zoo.md"]);
}
