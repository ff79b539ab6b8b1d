//! Lists the documents that a caller can search, as one passage for each knowledge base.

use indexmap::IndexMap;

use super::{Query, choice::Chosen, fusion::Candidate, packing::Budget, reading};
use crate::{
    index::{Record, StoreError, StoredDocument},
    query::Intent,
    report::{Assessment, Coverage, Source},
    text::estimate_tokens,
};

const MAX_DOCUMENTS: usize = 2000;
/// Stands where a document's name would.
pub(crate) const NAME: &str = "(catalogue)";

/// A request to summarise that names nothing gets the catalogue too, unless there is only one document to mean.
pub(super) fn read(
    record: &Record,
    query: &Query,
    outside: &[String],
    intent: Intent,
    tokens: Option<usize>,
) -> Result<Chosen, StoreError> {
    let budget = Budget { passages: query.lookup.limit, tokens, passage_tokens: query.passage_tokens };
    let mut bases = Vec::new();
    for knowledge in query.knowledge.iter().take(budget.passages) {
        bases.push((knowledge, record.documents.list(knowledge, query.documents.as_ref(), MAX_DOCUMENTS)?));
    }
    if let [(_, (documents, 1))] = &bases[..]
        && intent != Intent::Catalogue
        && let Some(first) = record.passages.of(documents[0].id, 1)?.pop()
    {
        let (sources, coverage) = reading::read(record, &Candidate::new(first, 1.0, 1.0), 0, None, budget)?;
        return Ok(Chosen { sources, assessment: Assessment { coverage, ..Assessment::default() } });
    }

    let share =
        tokens.or(query.passage_tokens.map(|size| size * budget.passages)).unwrap_or(usize::MAX) / bases.len().max(1);
    let mut is_whole = query.knowledge.len() == bases.len();
    let source = |(knowledge, (documents, count)): (&String, (Vec<_>, u64))| {
        let (knowledge, title) = (knowledge.clone(), format!("The documents in {knowledge}"));
        let mut source = Source { knowledge, document: NAME.into(), title, score: 1.0, ..Source::default() };
        let (list, listed) = list(&documents, share.saturating_sub(2 * source.label_tokens()));
        is_whole &= listed as u64 == count && !outside.contains(&source.knowledge);
        source.text = match outside.contains(&source.knowledge) {
            true => format!("The documents in {} can be searched, but not listed.", source.knowledge),
            false => format!("Documents in {}: {count}. Listed here: {listed}.{list}", source.knowledge),
        };
        source
    };
    let sources = bases.into_iter().map(source).collect();
    let coverage = if is_whole { Coverage::Whole } else { Coverage::Part };
    Ok(Chosen { sources, assessment: Assessment { coverage, ..Assessment::default() } })
}

/// A line for each folder, and how many documents they name. File names go first when room is short, then titles.
fn list(documents: &[StoredDocument], budget: usize) -> (String, usize) {
    let mut folders: IndexMap<&str, Vec<(&str, &str)>> = IndexMap::new();
    for StoredDocument { name, title, .. } in documents {
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        folders.entry(folder).or_default().push((file, title));
    }
    // The top folders say most about the whole.
    folders.sort_by_key(|folder, _| folder.matches('/').count());
    let write = |with_files: bool, folder_count: usize, each: usize| {
        let entry = |&(file, title): &(&str, &str)| if with_files { format!("{title} ({file})") } else { title.into() };
        let (mut text, mut listed) = (String::new(), 0);
        for (folder, files) in folders.iter().take(folder_count) {
            let entries: Vec<_> = files.iter().take(each).map(entry).collect();
            let more = if files.len() > each { format!("; and {} more", files.len() - each) } else { String::new() };
            text += &format!(
                "\n- {}{}{more}",
                if folder.is_empty() { String::new() } else { format!("{folder}: ") },
                entries.join("; ")
            );
            listed += entries.len();
        }
        (text, listed)
    };
    let shrinking = |from: usize| std::iter::successors(Some(from), |&count| (count > 1).then_some(count * 3 / 4));
    let fewer_titles = shrinking(documents.len()).map(|each| (false, usize::MAX, each));
    let fewer_folders = shrinking(folders.len()).map(|count| (false, count, 1));
    let forms = [(true, usize::MAX, usize::MAX)].into_iter().chain(fewer_titles).chain(fewer_folders);
    forms
        .map(|(files, count, each)| write(files, count, each))
        .find(|(text, _)| estimate_tokens(text) <= budget)
        .unwrap_or_default()
}
