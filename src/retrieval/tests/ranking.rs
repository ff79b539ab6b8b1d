use super::Library;
use crate::{
    config::{Config, Fusion},
    index::vector::StandIn,
    report::Degraded,
};

const FILES: [(&str, &str); 7] = [
    ("holiday.md", "# Holiday\nHoliday is paid."),
    ("e12.md", "# Faults\nERR-4012 means that the card reader has lost its link to the booking office."),
    ("e13.md", "# Faults\nERR-4013 means offline."),
    ("film.md", "# Grey Harbour (film)\nGrey Harbour was directed by Vell Orrin. See [the notes](notes.md)."),
    ("director.md", "# Vell Orrin (director)\nBorn in Oban."),
    ("notes.md", "# Production\nShot in winter."),
    ("zh.md", "# 年假\n正式员工每年有十五天带薪年假，通过VPN申请。"),
];

fn keyword_only(config: &mut Config) {
    config.embedding.model = Some("none".into());
}

#[tokio::test]
async fn both_fusions_find_a_synonym_that_keywords_miss() {
    for fusion in [Fusion::Weighted, Fusion::Rrf] {
        let library = Library::holding(&FILES, |config| config.search.fusion = fusion).await;
        assert_eq!(library.gated("vacation").await, ["holiday.md"]);
    }
    assert_eq!(Library::holding(&FILES, keyword_only).await.gated("vacation").await, [""; 0]);
}

#[tokio::test]
async fn a_paraphrase_beats_a_passage_that_has_one_of_its_words_by_chance() {
    let found = Library::holding(&FILES, |_| ()).await.search("vacation office", |_| ()).await.sources;
    assert_eq!([&found[0].document, &found[1].document], ["holiday.md", "e12.md"]);
}

#[tokio::test]
async fn the_only_passage_with_a_rare_word_is_not_buried_by_nearer_vectors() {
    // The embedder skips short words, so the query's vector is that of the fillers, but for the first.
    let fillers: Vec<_> = (0..14).map(|n| (format!("{n}.md"), format!("# It\nIt is {n}."))).collect();
    let mut files: Vec<_> = fillers.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    files[0].1 = "# Ledger\nZev keeps the ledger of moorings, berths and harbour dues.";
    let found = Library::holding(&files, |_| ()).await.search("zev", |_| ()).await.sources;
    assert_eq!(found[0].document, "0.md");
}

#[tokio::test]
async fn an_exact_code_beats_a_nearer_vector() {
    assert_eq!(Library::holding(&FILES, |_| ()).await.gated("err-4012 means").await[0], "e12.md");
}

#[tokio::test]
async fn the_gate_works_on_a_handful_of_documents_with_and_without_vectors() {
    for library in [Library::holding(&FILES, |_| ()).await, Library::holding(&FILES, keyword_only).await] {
        assert_eq!(library.gated("Is holiday paid?").await, ["holiday.md"]);
        assert_eq!(library.gated("员工有多少天年假？").await, ["zh.md"]);
        assert_eq!(library.gated("Which planet has lost most of its atmosphere?").await, [""; 0]);
    }
}

#[tokio::test]
async fn a_named_or_linked_document_passes_the_gate_with_its_parent() {
    let mut found = Library::holding(&FILES, |_| ()).await.gated("Grey Harbour").await;
    found[1..].sort();
    assert_eq!(found, ["film.md", "director.md", "notes.md"]);
    let unfollowed = Library::holding(&FILES, |config| config.search.follow_mentions = false).await;
    assert_eq!(unfollowed.gated("Grey Harbour").await, ["film.md"]);
}

const REFUNDS: [(&str, &str); 5] = [
    ("refund.md", "# Refunds\nA refund is paid in ten days. Security deposits are excluded. Ask at the Tarn Desk."),
    ("card.md", "# Cards\nA refund is paid to the card that was used."),
    ("cash.md", "# Cash\nAt the pier, each refund is paid in coins."),
    ("security.md", "# Security\nRotate SSH keys."),
    ("desk.md", "# Tarn Desk\nOpen on weekdays."),
];

#[tokio::test]
async fn a_mention_follows_the_good_matches_with_its_own_score_and_a_first_word_is_no_title() {
    let library = Library::holding(&REFUNDS, keyword_only).await;
    let found = library.search("When is a refund paid?", |query| query.min_relevance = None).await.sources;
    let [matches @ .., mention] = &found[..] else { panic!("nothing was found") };
    assert!(matches.len() == 3 && matches.iter().all(|found| found.score > 0.5), "{found:?}");
    assert_eq!((mention.document.as_str(), mention.score), ("desk.md", 0.0));
    let strict = library.search("When is a refund paid?", |query| query.min_relevance = Some(300)).await;
    assert_eq!(strict.sources.len(), 3, "a caller's threshold holds for a mention too");
}

#[tokio::test]
async fn a_wiki_link_finds_a_file_by_its_name() {
    let files = [("a.md", "# Moorings\nSee [[notes]]."), FILES[5]];
    assert_eq!(Library::holding(&files, keyword_only).await.gated("moorings").await, ["a.md", "notes.md"]);
}

#[tokio::test]
async fn a_document_that_a_long_question_names_passes_the_gate() {
    let question =
        "Which appeared earlier, Grey Harbour or that Swedish comedy about seven dancing lighthouse keepers?";
    assert_eq!(Library::holding(&FILES, keyword_only).await.gated(question).await[0], "film.md");
}

#[tokio::test]
async fn a_mention_does_not_escape_a_document_filter() {
    let library = Library::holding(&FILES, |_| ()).await;
    let film = library.engine.store().record.documents.get("default", "film.md").unwrap().unwrap().id;
    let found = library.search("Grey Harbour", |query| query.documents = Some([film].into_iter().collect())).await;
    assert!(matches!(&found.sources[..], [only] if only.document == "film.md"));
}

#[tokio::test]
async fn a_match_is_widened_to_its_section_or_cut_to_its_best_sentence() {
    let filler = "The crew keeps the deck clean and dry all day. ".repeat(20);
    let text = format!("# Ship\n## Deck\n{filler}\n\n{filler}The anchor weighs a tonne.\n\n## Galley\nSoup is served.");
    let library = Library::holding(&[("ship.md", &text)], keyword_only).await;
    let sized =
        async |tokens| library.search("anchor", |query| query.passage_tokens = tokens).await.sources.remove(0).text;
    let (stored, wide) = (sized(None).await, sized(Some(2000)).await);
    assert!(wide.len() > stored.len() && wide.matches("crew").count() == 40 && !wide.contains("Soup"), "{wide}");
    assert_eq!(sized(Some(16)).await, "The anchor weighs a tonne.");
}

#[tokio::test]
async fn while_qdrant_is_down_search_goes_on_by_keyword_and_writes_catch_up() {
    let mut qdrant = StandIn::start();
    let library = Library::holding(&FILES[1..], |config| config.qdrant.url = Some(qdrant.url())).await;
    qdrant.stop();
    std::fs::write(library.path(FILES[0].0), FILES[0].1).unwrap();
    library.sync().await;
    assert!(library.engine.catch_up().await.is_err());
    let found = library.search("holiday", |_| ()).await;
    assert_eq!((found.sources[0].document.as_str(), found.degraded), ("holiday.md", [Degraded::Vector].into()));

    qdrant.restart_empty();
    library.engine.catch_up().await.unwrap();
    assert_eq!(library.engine.retriever.vectors.as_ref().unwrap().indexed_passages().await.len(), FILES.len());
    assert_eq!(library.gated("vacation").await, ["holiday.md"]);
}
