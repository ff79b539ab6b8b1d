//! Hit rates are kept, shown, and may quieten the `confidence` trigger.

use serde_json::json;

use crate::{
    harness::{FIRST_LEG, Reply, Rig, assert_mentions, says},
    triggers::{CORRECTED, relying_on},
};

const TUNED: &str = "profiles.'*'.confidence = {threshold = 0.6, quietest_threshold = 0.2}";
const UNHELPED: &str = "Ask the porter.";

/// Whether a number of this probability starts a search. If it does, the model goes on with `second_leg`.
fn doubts(rig: &Rig, model: &str, probability: f64, second_leg: &str) -> bool {
    let guess = Reply::stream().scored("Parental leave lasts", 0.99).scored(" 30", probability);
    let legs = [guess.scored(" weeks.", 0.99).end(), Reply::stream().scored(second_leg, 0.99).end()];
    let mut fields = relying_on("confidence");
    fields["model"] = model.into();
    !rig.turn(fields, legs).triggers().is_empty()
}

/// How many of 20 turns search.
fn replay(rig: &Rig, model: &str, second_leg: &str) -> usize {
    (0..20).filter(|_| doubts(rig, model, 0.4, second_leg)).count()
}

#[cfg(unix)]
fn restart(rig: &mut Rig) {
    rig.proxy.process.terminate();
    assert!(rig.proxy.process.wait().success());
    rig.proxy = rig.site.serve(&[]);
}

#[cfg(unix)]
#[test]
fn a_trigger_whose_passages_go_unused_is_quietened_across_a_restart_and_a_useful_one_is_left_alone() {
    let mut rig = Rig::new(TUNED);
    let (wasteful, useful) = (replay(&rig, "deaf", UNHELPED), replay(&rig, "keen", CORRECTED));
    assert!((10..15).contains(&wasteful) && useful == 20, "{wasteful} and {useful} searches");

    restart(&mut rig);
    let (wasteful, useful) = (replay(&rig, "deaf", UNHELPED), replay(&rig, "keen", CORRECTED));
    assert!(wasteful <= 2 && useful == 20, "{wasteful} and {useful} searches");
    assert!(doubts(&rig, "deaf", 0.1, UNHELPED), "the threshold stays within its bound");
}

#[test]
fn a_quietened_trigger_comes_back_when_its_passages_are_used() {
    let rig = Rig::new(TUNED);
    replay(&rig, "m", UNHELPED);
    assert!((0..10).all(|_| doubts(&rig, "m", 0.1, CORRECTED)));
    assert_eq!(replay(&rig, "m", CORRECTED), 20);
}

#[test]
fn without_a_quietest_threshold_nothing_moves() {
    assert_eq!(replay(&Rig::new(""), "m", UNHELPED), 20);
}

#[cfg(unix)]
#[test]
fn hit_rates_outlive_the_process_and_show_in_stats_and_the_metrics() {
    let mut rig = Rig::new("profiles.m.model = 'large'");
    for second_leg in ["The code is 5821 [2].", UNHELPED] {
        rig.turn(json!({}), [says(FIRST_LEG), says(second_leg)]);
        restart(&mut rig);
    }
    let row = |trigger, used: u32| {
        json!({
            "profile": "m", "model": "large", "knowledge": "default", "trigger": trigger,
            "passages": 2, "used": used, "hit_rate": f64::from(used) / 2.0,
        })
    };
    let mut rows = rig.site.json(&["stats"]);
    rows.as_array_mut().unwrap().sort_by_key(|row| row["used"].as_u64());
    assert_eq!(rows, json!([row("tag", 1), row("upfront", 2)]));
    assert_mentions(&rig.site.run(&["stats"]), &["hit rate", "50%", "100%"]);
    assert_eq!(rig.proxy.metric(r#"hit_rate{profile="m",model="large",knowledge="default",trigger="tag"}"#), 0.5);
}
