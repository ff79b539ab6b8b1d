//! The rules alone. Each case is a sentence of an answer, and the verdict that it must get.

use super::{Check, Evidence, Origin};
use crate::{
    grounding::Ruling,
    report::Entailment,
    report::Verdict::{self, *},
};

fn evidence(question: &str, passages: &[&str]) -> Evidence {
    let mut evidence = Evidence::default();
    evidence.set_question(question);
    evidence.add(Origin::User, "", question);
    (1..).zip(passages).for_each(|(n, text)| evidence.add(Origin::Passage(n), "Handbook", text));
    evidence
}

#[track_caller]
fn assert_verdicts(evidence: &Evidence, cases: &[(&str, Verdict)]) {
    let found: Vec<_> =
        cases.iter().map(|&(text, _)| (text, Check::of(text, &[], evidence).rule(None).verdict())).collect();
    let wrong: Vec<_> = found.iter().filter(|case| !cases.contains(case)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_figure_must_match_the_passage_in_any_notation() {
    let text =
        "A breach must be reported within 72 hours. The grant is capped at $400,000. The mast is 2.5 metres tall.";
    assert_verdicts(
        &evidence("", &[text]),
        &[
            ("A breach must be reported within seventy-two hours.", Supported),
            ("Report a breach within 3 days.", Supported),
            ("A breach must be reported within 96 hours.", Contradicted),
            ("A breach must be reported within 72 days.", Contradicted),
            ("The grant is capped at $400k.", Supported),
            ("The grant is capped at $750,000.", Contradicted),
            ("The grant is capped at €400,000.", Contradicted),
            ("The mast is 250 cm tall.", Supported),
            ("Parking costs $12.", Unsupported),
        ],
    );
}

#[test]
fn a_value_that_is_given_for_something_else_is_no_support() {
    let text = "Primary carers get 18 weeks of leave. Secondary carers get 6 weeks of leave.\n\
        Glasses are covered up to $300 and crowns up to $2,500.";
    assert_verdicts(
        &evidence("", &[text]),
        &[
            ("Secondary carers get 6 weeks.", Supported),
            ("Secondary carers get 18 weeks of leave.", Contradicted),
            ("Crowns are covered up to $2,500, and glasses up to $300.", Supported),
            ("Glasses are covered up to $2,500.", Contradicted),
            ("Glasses are covered up to $2,500 and crowns up to $300.", Contradicted),
        ],
    );
    let braces = Check::of("Braces are covered up to $2,500.", &[], &evidence("", &[text]));
    assert!(!braces.rule(None).is_supported());
}

#[test]
fn a_figure_that_a_tool_has_converted_may_cite_the_passage_that_it_came_from() {
    let mut evidence = evidence("How hot does the oven get?", &["The oven gets to 260 degrees.", "Bay 500 is closed."]);
    evidence.add(Origin::Application, "", "500 F");
    let citable = |sentence, cited| Check::of(sentence, &[cited], &evidence).rule(None).passages().contains(&cited);
    assert_eq!(
        [citable("It is 500 F.", 1), citable("It is 500 F.", 2), citable("It is 450 F.", 1)],
        [true, false, false]
    );
}

#[test]
fn words_that_are_scattered_over_passages_are_no_support_but_two_joined_facts_are() {
    let passages = [
        "Storm shutters protect windows. The depot opens at 7 am.",
        "Leave the boiler pressure at its factory setting.",
        "Drivers must equalise the load. The canteen closes at 3 pm.",
    ];
    assert_verdicts(
        &evidence("", &passages),
        &[
            ("Leave windows open in a storm to equalise the pressure.", Unchecked),
            ("The depot opens at 7 am, and the canteen closes at 3 pm.", Supported),
        ],
    );
}

#[test]
fn a_heading_says_whose_figure_it_is() {
    let sections = [
        ("Oregon", "Bonding leave, up to 8 weeks."),
        ("Maine", "Bonding leave after a birth or adoption, up to 16 weeks."),
    ];
    let mut apart = evidence("", &[]);
    (1..).zip(sections).for_each(|(n, (heading, text))| apart.add(Origin::Passage(n), heading, text));
    let whole = evidence("", &[&sections.map(|(heading, text)| format!("## {heading}\n{text}\n\n")).concat()]);
    for evidence in [apart, whole] {
        assert_verdicts(
            &evidence,
            &[
                ("Oregon gives bonding leave after a birth or adoption, up to 8 weeks.", Supported),
                ("Oregon gives bonding leave after a birth or adoption, up to 16 weeks.", Contradicted),
            ],
        );
    }
}

#[test]
fn dates_times_and_rates_are_compared_part_by_part() {
    let text =
        "The lease starts on 1 February 2025 and runs for 24 months. The desk closes at 17:30. Rent is $900 per month.";
    assert_verdicts(
        &evidence("", &[text]),
        &[
            ("The lease starts on February 1, 2025.", Supported),
            ("The lease starts on February 1, 2026.", Contradicted),
            ("The lease starts on 1 March 2025.", Contradicted),
            ("The desk closes at 5:30 pm.", Supported),
            ("The desk closes at 5:30 am.", Contradicted),
            ("Rent is $900 per week.", Contradicted),
            ("Rent is $10,800 per year.", Supported),
        ],
    );
}

#[test]
fn the_users_figures_and_sums_of_given_ones_are_no_contradiction() {
    let evidence =
        evidence("I am away for 4 days. What is my meal allowance?", &["The meal allowance is $45 per day."]);
    assert_verdicts(
        &evidence,
        &[
            ("For 4 days, your meal allowance is $180.", Supported),
            ("For 4 days, your meal allowance is $200.", Unsupported),
        ],
    );
}

#[test]
fn a_figure_that_the_user_only_asks_about_supports_nothing() {
    let evidence = evidence("Is the notice period 8 weeks?", &["The notice period is 4 weeks."]);
    assert_verdicts(
        &evidence,
        &[
            ("Yes, the notice period is 8 weeks.", Contradicted),
            ("No, the notice period is 4 weeks, not 8 weeks.", Supported),
        ],
    );
}

#[test]
fn a_negation_an_opposite_or_another_name_is_a_contradiction() {
    let text = "Unused leave rolls over to the next year. Vendors may not keep personal data. \
        Submit the form before the trip. The audit is led by Ann Quill. Overtime is unpaid for managers.";
    assert_verdicts(
        &evidence("", &[text]),
        &[
            ("Unused leave does not roll over.", Contradicted),
            ("Vendors may keep personal data.", Contradicted),
            ("Vendors are prohibited from keeping personal data.", Supported),
            ("Submit the form after the trip.", Contradicted),
            ("The audit is led by Bo Tarn.", Contradicted),
            ("Overtime is paid for managers.", Contradicted),
            ("Overtime is not paid for managers.", Supported),
        ],
    );
}

#[test]
fn a_party_or_a_denied_phrase_is_noticed_in_a_reworded_sentence() {
    let passages = [
        "For medical cover, the company pays 75% of the premium and the employee pays the rest.",
        "For dental cover, the company pays 100% of the premium.",
        "Your vacation time rolls over year to year with a maximum bank of 27 days.",
        "Please do not keep any personal data on your company computer.",
        "42north offers 20 days of vacation and personal days plus 11 local holidays.",
    ];
    assert_verdicts(
        &evidence("", &passages),
        &[
            ("The employee pays the whole dental premium.", Contradicted),
            ("The company pays the whole dental premium.", Supported),
            ("No, vacation time does not roll over to the next year.", Contradicted),
            ("Yes, you may keep personal data on your laptop.", Contradicted),
            ("You get 20 days of vacation and 11 holidays.", Supported),
        ],
    );
}

#[test]
fn the_question_says_what_an_invented_figure_stands_for() {
    let evidence = evidence("How long is an invitation valid?", &["Invitation links expire after 72 hours."]);
    assert_verdicts(&evidence, &[("The link is valid for 96 hours.", Contradicted)]);
}

#[test]
fn an_invented_clause_or_sentence_is_unsupported() {
    assert_verdicts(
        &evidence("", &["The company supplies a laptop and a headset."]),
        &[
            ("A laptop is supplied by the company.", Supported),
            ("The company supplies a laptop, a headset and an ergonomic chair.", Unsupported),
            ("Broken screens are repaired free of charge.", Unsupported),
        ],
    );
}

#[test]
fn chinese_has_the_same_rules() {
    let text = "整机保修3年，内胆保修8年。访客须在值班室登记，不得留宿。运费由乙方承担，保险费由甲方承担。";
    assert_verdicts(
        &evidence("", &[text]),
        &[
            ("内胆保修八年。", Supported),
            ("内胆保修三年。", Contradicted),
            ("整机保修三个月。", Contradicted),
            ("访客不能留宿。", Supported),
            ("访客登记后可以留宿。", Contradicted),
            ("维修人员会在当天免费上门。", Unsupported),
        ],
    );
}

#[test]
fn in_another_language_only_figures_can_be_checked() {
    assert_verdicts(
        &evidence("", &["Every employee is entitled to 16 weeks of paid parental leave after the birth."]),
        &[("育儿假为十六周。", Supported), ("育儿假为20周。", Unsupported), ("育儿假是带薪的。", Unchecked)],
    );
}

#[test]
fn a_second_marker_stays_only_on_a_passage_that_agrees() {
    let evidence =
        evidence("", &["Dogs are allowed on deck.", "Dogs are not allowed on deck.", "On deck, dogs are allowed."]);
    assert_eq!(Check::of("Dogs are allowed on deck.", &[1, 2, 3], &evidence).rule(None).passages(), [1, 3]);
}

#[test]
fn only_a_fact_is_checked() {
    let ruling = |text| Check::of(text, &[], &evidence("", &["The plan covers flood damage."])).rule(None);
    for text in [
        "Sure!",
        "Would you like the form?",
        "## Flood cover",
        "The steps are:",
        "I hope that helps.",
        "希望对您有帮助。",
    ] {
        assert_eq!(ruling(text), Ruling::NoFact, "{text}");
    }
    for text in ["The documents do not mention fire.", "I don't know who insures it.", "文档中没有提到火灾。"]
    {
        assert_eq!(ruling(text), Ruling::Admission, "{text}");
    }
    let smuggled = [
        "Although the documents do not specify it, the excess is $900.",
        "**It covers 420 homes**",
        "Feel free to bring 12 dogs.",
    ];
    for text in smuggled {
        assert!(ruling(text).verdict().is_flagged(), "{text}");
    }
    let rule = "Claims with no reference number are rejected.";
    assert_verdicts(&evidence("", &[rule]), &[(rule, Supported)]);
    assert!(ruling("The plan does not cover flood damage.").verdict().is_flagged());
    assert!(ruling("The documents do not say, but fire claims usually pay $9,000.").verdict().is_flagged());
}

#[test]
fn the_model_settles_a_changed_word_and_never_a_changed_figure() {
    let evidence = evidence("", &["A reset erases all custom settings. It takes 21 days."]);
    let with = |text, entailed, contradicted| {
        Check::of(text, &[], &evidence).rule(Some(Entailment { entailed, contradicted, is_final: false })).verdict()
    };
    assert_verdicts(&evidence, &[("A reset wipes all custom settings.", Unchecked)]);
    assert_eq!(with("A reset wipes all custom settings.", 0.9, 0.0), Supported);
    assert_eq!(with("A reset preserves all custom settings.", 0.0, 0.99), Contradicted);
    assert_eq!(with("A reset takes 12 days.", 0.99, 0.0), Contradicted);
    assert_eq!(with("A reset takes three weeks.", 0.0, 0.99), Supported);
}

#[test]
fn a_passage_that_is_taken_out_leaves_no_trace() {
    let mut evidence = evidence("", &["The ferry is grey.", "The cafe sells scones."]);
    evidence.truncate(2);
    evidence.add(Origin::Passage(2), "", "The shop sells maps.");
    assert_verdicts(&evidence, &[("The shop sells maps.", Supported), ("Scones are baked at the cafe.", Unsupported)]);
}
