//! What part a word plays in a claim. The word lists cover English and Chinese, and no particular domain.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::LazyLock,
};

use frostem::{Algorithm, Stemmer};

use crate::text::is_stop_word;

/// The hash of a word's stem.
pub(super) type Key = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Content,
    /// A content word that is capitalised in mid-sentence, or a code with letters and digits.
    Name,
    /// A function word, or one that any paraphrase may bring.
    Filler,
    Negation,
    /// A word that can do a negation's work, such as "avoid" or "only".
    Restriction,
    Side(Side),
}

/// One of two opposites.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Side {
    pair: usize,
    is_first: bool,
}

/// Verbs and nouns that paraphrases swap freely, and the words in which a model speaks of its sources.
const LIGHT: &str = "able across actually additional allow along already alternatively always among another answer \
    anyone anything appear apply around available become begin best better bring brief briefly call case certain come \
    common commonly conclusion consider consist contain context could cover currently depend describe detail different \
    document documentation done due e eg eligible else enjoy ensure entitle entitled especially essential etc even \
    every everyone example exactly expect explain fact feature find follow following found g general generally get \
    give given go good got happen help helpful highlight however ie important include indeed indicate information \
    instance instead involve item keep kind know known last like likely list long look made main make may mean \
    mention method need next note now occur offer often one option particular passage people per perhaps person plus \
    point possible potential provide put question rather really receive refer regard relate relevant remember report \
    require respectively result run said say see seem serve set several show similarly simply someone something \
    sometimes source specific specifically specify start state stay step still suggest summary sure take tell thing \
    time together total try type typical typically use user usual usually various want way well whereas work";
const HAN_LIGHT: &str = "可以能会将要需须应当得到给对于从向中内里根据按照据如果若则即所并又还再已经过进行使用提供享受获包括含通常情况话来说上下起每各";

const NEGATIONS: &str = "no not non never cannot none neither nor nobody nothing without t prohibited forbidden banned \
    unable 不 没 未 无 勿 禁 非";
const RESTRICTIONS: &str = "only avoid avoiding refrain lack lacks exempt unless except instead \
    rather prevent prevents until rarely 避免 只 仅 才 除";
/// Chinese words that begin with a negation but do not negate.
const HAN_NOT_NEGATIONS: &str = "不同 不仅 不但 不断 不过 不论 不管 无论 无线 非常 未来 不足 不锈 不良 不适";
/// Everyday opposites. One changed word would not show in the share of new words.
const OPPOSITES: [[&str; 2]; 10] = [
    ["before prior earlier advance 前", "after later afterwards 后"],
    [
        "above over more least minimum exceed exceeds exceeding 至少 最少 最低 以上 超过 高于",
        "below under less fewer maximum max 最多 最高 以下 低于 不足 少于",
    ],
    ["must required mandatory compulsory 必须", "optional voluntary 自愿 可选"],
    ["all always 所有 全部", "some sometimes 部分"],
    ["inside 室内", "outside 室外"],
    ["include includes included including", "exclude excludes excluded excluding"],
    ["first", "last"],
    [
        "increase increases increased rise rises rose raises 增加 提高 上升",
        "decrease decreases decreased reduce reduces reduced fell 减少 降低 下降",
    ],
    ["higher highest", "lower lowest"],
    ["clockwise 顺时", "anticlockwise counterclockwise 逆时"],
];

/// Longer stems are cut, which stems other languages after a fashion.
const STEM_CHARS: usize = 7;

static LISTED: LazyLock<HashMap<&str, Role>> = LazyLock::new(|| {
    let sides = OPPOSITES.iter().enumerate().flat_map(|(pair, sides)| {
        let side = move |is_first: bool| {
            sides[usize::from(!is_first)].split(' ').map(move |word| (word, Role::Side(Side { pair, is_first })))
        };
        side(true).chain(side(false))
    });
    let han_light =
        HAN_LIGHT.split_inclusive(|_| true).chain(HAN_NOT_NEGATIONS.split(' ')).map(|word| (word, Role::Filler));
    let restrictions = RESTRICTIONS.split_whitespace().map(|word| (word, Role::Restriction));
    han_light
        .chain(sides)
        .chain(restrictions)
        .chain(NEGATIONS.split_whitespace().map(|word| (word, Role::Negation)))
        .collect()
});

static LIGHT_KEYS: LazyLock<HashSet<Key>> = LazyLock::new(|| LIGHT.split_whitespace().map(key).collect());

impl Side {
    pub(super) fn opposite(self) -> Self {
        Self { is_first: !self.is_first, ..self }
    }
}

pub(super) fn key(folded: &str) -> Key {
    let stem = if folded.bytes().all(|b| b.is_ascii_lowercase()) {
        Stemmer::new(Algorithm::English).stem(folded).into_owned()
    } else {
        folded.into()
    };
    let cut = stem.char_indices().nth(STEM_CHARS).filter(|_| !stem.contains(char::is_numeric));
    BuildHasherDefault::<DefaultHasher>::default().hash_one(&stem[..cut.map_or(stem.len(), |(at, _)| at)])
}

/// The role of a word, or of two Han characters, that one of the lists has.
pub(super) fn listed(folded: &str) -> Option<Role> {
    LISTED.get(folded).copied()
}

pub(super) fn is_filler(folded: &str, key: Key) -> bool {
    is_stop_word(folded) || LIGHT_KEYS.contains(&key)
}
