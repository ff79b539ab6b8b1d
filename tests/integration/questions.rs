//! Questions as people type them reach the right passage, by keyword search alone.

use serde_json::json;

use crate::harness::{Rig, assert_lacks, assert_mentions, conversation, says};

const FARES: (&str, &str) =
    ("fares.md", "# Fares\n\nA return to Oban costs nine pounds.\n\n## Refunds\n\nClaim within 28 days.");

#[test]
fn a_typing_slip_is_corrected_to_a_word_of_the_documents() {
    let rig = Rig::new("");
    for (question, fact) in [("parentl laeve", "17 weeks"), ("bicylce", "5821"), ("canten", "lentil")] {
        assert_mentions(&rig.prompt_for(&[question]), &[fact]);
    }
}

#[test]
fn a_buried_question_and_both_of_two_get_their_passage() {
    let rig = Rig::new("profiles.m.top_k = 2");
    let chatter = "The van broke down near the ring road again. ".repeat(40);
    assert_mentions(&rig.prompt_for(&[&format!("{chatter}What does the canteen serve? {chatter}")]), &["lentil"]);

    let leave = |n| (format!("leave-{n}.md"), format!("# Rule {n}\n\nParental leave at Brindle Mill needs form {n}."));
    let rules: Vec<_> = (1..6).map(leave).collect();
    let rules: Vec<_> = rules.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let prompt = Rig::holding(&rules, "profiles.m.top_k = 4")
        .prompt_for(&["how long does parental leave at Brindle Mill last and what is the shed code"]);
    assert_mentions(&prompt, &["17 weeks", "5821"]);
}

#[test]
fn a_follow_up_with_no_pronoun_keeps_its_subject() {
    let rig = Rig::holding(&[FARES, ("post.md", "# Post\n\nThe deadline is noon.")], "");
    let prompt = rig.prompt_for(&["Are there refunds on fares?", "Yes.", "what is the deadline?"]);
    assert_mentions(&prompt, &["28 days"]);
}

#[test]
fn the_passage_that_the_last_answer_cited_stays_within_reach() {
    let answer = "Lentil soup is served on Fridays [1]. The bicycle shed opens with 5821 [2].";
    let prompt = Rig::new("").prompt_for(&["Anything useful for a newcomer?", answer, "quote source [2] verbatim"]);
    assert_mentions(&prompt, &["The bicycle shed code is 5821."]);
    assert_lacks(&prompt, &["lentil"]);
}

#[test]
fn a_file_is_found_by_its_name() {
    let lease = ("legal/orchard lease_2024.md", "# Agreement\n\nThe tenant pays 900 pounds.");
    let rig = Rig::holding(&[lease, ("notes.md", "# Notes\n\nThe orchard lease of 2024 says little.")], "");
    assert_eq!(rig.look_up("What does orchard lease_2024.md say?").documents()[0], lease.0);
    assert_mentions(&rig.prompt_for(&["legal orchard"]), &["900 pounds"]);
}

#[test]
fn a_code_or_version_is_found_with_or_without_its_prefix() {
    let files =
        [("a.md", "Fixed in v2.4.1."), ("b.md", "Broken in 2.4.7."), ("c.md", "Order QX4471."), ("d.md", "See 9913.")];
    let rig = Rig::holding(&files, "");
    for (query, file) in
        [("2.4.1", "a.md"), ("V2.4.7", "b.md"), ("4471", "c.md"), ("qx-4471", "c.md"), ("E9913", "d.md")]
    {
        assert_eq!(rig.look_up(query).documents(), [file], "{query}");
    }
}

#[test]
fn inflected_words_match_in_other_languages() {
    let cases = [
        ("de.md", "Die Verträge werden jedes Jahr von der Leitung geprüft.", "Vertrag"),
        ("fr.md", "Le remboursement d'un travail se fait par virement sous trente jours.", "rembourser"),
        ("es.md", "Los trabajadores pueden solicitar las vacaciones por escrito cada año.", "solicitando"),
        ("ru.md", "Ежегодный отпуск длится двадцать восемь дней.", "ежегодного отпуска"),
        ("el.md", "Οι υπάλληλοι δικαιούνται άδεια κάθε χρόνο.", "υπαλλήλων"),
        ("ar.md", "يحصل كل موظف على إجازة سنوية.", "الإجازة السنوية"),
        ("th.md", "พนักงานมีสิทธิลาพักร้อนปีละสิบสองวัน", "ลาพักร้อนได้กี่วัน"),
    ];
    let rig = Rig::holding(&cases.map(|(name, text, _)| (name, text)), "");
    for (file, _, query) in cases {
        assert_eq!(rig.look_up(query).documents(), [file], "{query}");
    }
    assert_eq!(rig.look_up("prufen Vertrage").documents(), ["de.md"], "accents may be left out");
}

#[test]
fn for_a_question_in_another_language_the_model_is_asked_to_write_the_query() {
    let rig = Rig::new("");
    let legs = [says("[RETRIEVE: parental leave]"), says("Sie dauert 17 Wochen [1].")];
    let answer = rig.turn(conversation(&["Wie lange dauert die Elternzeit bei uns?"]), legs);
    assert_eq!((answer.text.as_str(), answer.documents()), ("Sie dauert 17 Wochen [1].", vec!["leave.md".to_owned()]));
    assert_mentions(&rig.upstream.requests()[0].prompt(), &["Translate it into English"]);
}

#[test]
fn small_talk_is_not_searched() {
    let answer =
        Rig::new("").turn(conversation(&["shed code", "5821 [1].", "Great, thanks a lot!"]), [says("Welcome.")]);
    assert_eq!(answer.report["retrievals"], json!([]));
}

#[test]
fn a_clients_request_for_a_title_goes_through_untouched() {
    let (rig, task) = (Rig::new(""), "Write a short title for this conversation.\nUser: How long is parental leave?");
    assert_eq!(rig.prompt_for(&[task]), task);
    let mut insisting = conversation(&[task]);
    insisting["ragsplice"] = json!({"enabled": true});
    assert_eq!(rig.turn(insisting, [says("Leave")]).documents(), ["leave.md"]);
}
