//! Words that carry no fact, in English and Chinese.

use std::{collections::HashSet, sync::LazyLock};

const ENGLISH: &str = "a about above according additionally after again against all also although am an and any are \
    aren as at based be because been before being below between both but by can cannot could couldn d did didn do \
    does doesn doing don during each either finally for from further furthermore had hadn has hasn have haven having \
    he hello her here hers herself hi him himself his how however i if in into is isn it its itself just let ll m \
    many me meanwhile might more moreover most much must my myself neither no nor not now of off ok okay on once only \
    onto or other otherwise our ours ourselves out over overall own please re s same shall she should shouldn since \
    so some sorry such sure t than thank thanks that the their theirs them themselves then there therefore these they \
    this those though through thus to too under unfortunately until up upon ve very via was wasn we were weren what \
    when where whether which while who whom whose why with within would wouldn yes yet you your yours yourself will";

const CHINESE: &str = "的了是在和与及或也都就而且但被把这那哪什么吗呢吧啊呀谁我你您他她它们之其该此着很请为有个些怎";

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| ENGLISH.split_whitespace().chain(CHINESE.split_inclusive(|_| true)).collect());

/// Whether a folded word is a function word.
pub(crate) fn is_stop_word(folded: &str) -> bool {
    STOP_WORDS.contains(folded)
}
