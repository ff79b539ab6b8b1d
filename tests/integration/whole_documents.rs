//! Summaries, lists and the catalogue.

use serde_json::json;

use crate::harness::{Rig, Site, assert_in_order, assert_lacks, assert_mentions, says};

const DOCK: &str = "# Dock Handbook\n\n## Hours\n\nShifts begin at seven.\n\n## Safety\n\n### Boots\n\nWear steel caps.\n\n\
                    ### Storms\n\nDouble every line.\n\n## Waste\n\nRags go in the red drum.";
const WHOLE: &str = "the whole of what was asked";
const PART: &str = "only a part of what was asked";

#[test]
fn a_summary_reads_the_document_or_the_section_in_order() {
    let rig = Rig::holding(&[("dock.md", DOCK)], "");
    for request in ["Summarise the dock handbook", "tl;dr of dock.md please"] {
        assert_in_order(
            &rig.prompt_for(&[request]),
            &["at seven", "Boots", "steel caps", "every line", "red drum", WHOLE],
        );
    }
    let section = rig.prompt_for(&["give me an overview of safety"]);
    assert_in_order(&section, &["steel caps", "every line", WHOLE]);
    assert_lacks(&section, &["red drum"]);
    assert_mentions(&rig.prompt_for(&["What is the Dock Handbook?", "A guide.", "summarise it"]), &["red drum", WHOLE]);
}

#[test]
fn a_summary_is_of_the_current_page_unless_it_asks_for_the_old_one() {
    let old = ("archive/2022/perks.md", "# Perks\n\n## Gym\n\nThe gym is free.");
    let rig = Rig::holding(&[old, ("perks.md", "# Perks and allowances\n\n## Travel\n\nFares are halved.")], "");
    let current = rig.prompt_for(&["summarise our perks"]);
    assert_mentions(&current, &["Fares are halved"]);
    assert_lacks(&current, &["gym is free"]);
    assert_mentions(&rig.prompt_for(&["summarise the 2022 perks"]), &["gym is free"]);
}

#[test]
fn of_a_long_document_each_section_keeps_its_opening_and_the_model_is_told() {
    let section =
        |n| format!("## Rule {n}\n\nOpening {n}. {}Closing {n}.\n\n", "Keep the deck clean and dry. ".repeat(50));
    let rules = format!("# Deck rules\n\n{}", (1..=12).map(section).collect::<String>());
    let prompt = Rig::holding(&[("rules.md", &rules)], "").prompt_for(&["summarize the deck rules"]);
    assert_in_order(&prompt, &["Opening 1.", "Opening 6.", "Opening 12.", PART]);
    assert!(prompt.len() < 8000 && !prompt.contains("Closing"), "{prompt}");
}

#[test]
fn a_list_reads_every_matching_row_of_a_long_table() {
    let row = |n| format!("Person{n},{}\n", if n % 40 == 7 { "Oslo" } else { "Leeds" });
    let table = format!("Name,Office\n{}", (0..900).map(row).collect::<String>());
    let rig = Rig::holding(&[("staff.csv", &table)], "");
    let prompt = rig.prompt_for(&["list all staff in the Oslo office"]);
    assert_in_order(&prompt, &["Person7;", "Person447;", "Person887;", "matching rows"]);
    assert_eq!((prompt.matches("Office: Oslo").count(), prompt.contains("Leeds")), (23, false));
    assert_mentions(&rig.prompt_for(&["list all staff in Leeds"]), &["Person0;", PART]);
}

#[test]
fn a_passage_that_introduces_a_list_brings_it() {
    let tools = "# Tools\n\nWe run these internal systems:\n\n## Heron\n\nInvoices.\n\n## Tern\n\nAlerts.";
    assert_in_order(
        &Rig::holding(&[("t.md", tools)], "").prompt_for(&["internal systems"]),
        &["Heron", "Invoices", "Alerts"],
    );
}

#[test]
fn the_catalogue_has_only_what_the_caller_may_read() {
    let site = Site::with_documents();
    site.write("board/merger.md", "# Merger plan\n\nSecret.");
    let settings = "knowledge.board.paths = ['board']\nprofiles.m.knowledge = ['default', 'board']\n\
                    keys.staff = {key = 'staff', knowledge = ['default']}\nkeys.chair.key = 'chair'";
    let mut rig = Rig::at(site, settings);
    rig.proxy.key = Some("staff");
    let prompt = rig.prompt_for(&["What documents do you have?"]);
    assert_mentions(&prompt, &["Bicycle shed (shed.md)", "Canteen", "年假", WHOLE]);
    assert_lacks(&prompt, &["Merger", "board"]);
    rig.proxy.key = Some("chair");
    assert_mentions(&rig.prompt_for(&["What documents do you have?"]), &["Merger plan", "Canteen"]);
}

#[test]
fn the_catalogue_keeps_to_a_filter_and_to_the_budget() {
    let site = Site::empty();
    (0..300).for_each(|n| {
        site.write(&format!("docs/{}/{n}.md", n % 3), format!("---\nn: {n}\n---\n# Sailing notice {n}\n\nText."))
    });
    let rig = Rig::at(site, "profiles.m.evidence_tokens = 300");
    let prompt = rig.prompt_for(&["which files are available?"]);
    assert_mentions(&prompt, &["Documents in default: 300.", "- 2/: ", PART]);
    assert!(prompt.len() < 2000, "{prompt}");

    rig.upstream.script([says("One.")]);
    let tool = json!({"type": "file_search", "vector_store_ids": ["default"], "filters": {"type": "eq", "key": "n", "value": 42}});
    rig.proxy.post("/v1/responses", json!({"model": "m", "input": "which files are available?", "tools": [tool]})).ok();
    let prompt = rig.upstream.received::<1>()[0].prompt();
    assert_eq!((prompt.matches("Sailing notice").count(), prompt.contains("notice 42")), (1, true));
}
